"""One view of the named tree."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from coronode.core.analysis import Analysis, Arteries
from coronode.core.geometry import Floats, Points
from coronode.core.segments import SEGMENTS, Segment
from coronode.pictures.canvas import GREY, WHITE, Canvas, direction_letters
from coronode.pictures.rendering import heart_surface, render
from coronode.pictures.stretches import unassessable_stretches
from coronode.pictures.views import Camera, View

NAME_SIZE = (58, 20)  # the room that a name needs, in pixels
NAME_DISTANCES = (26, 40, 58)
ANCHORS_ALONG_SEGMENT = (0.5, 0.65, 0.35, 0.8)  # best first
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_OFFSETS = np.concatenate([d * np.column_stack([1.3 * np.cos(_ANGLES), np.sin(_ANGLES)]) for d in NAME_DISTANCES])


def draw_views(analysis: Analysis, views: Sequence[View], size: int) -> list[Canvas]:
    arteries = analysis.arteries
    surface = heart_surface(analysis.heart)
    shown = np.concatenate([surface, arteries.labels.points, *(line.points for line in arteries.centerlines)])
    if not len(shown):
        shown = arteries.labels.grid.corners
    return [_draw_view(arteries, surface, Camera.framing(shown, view, size)) for view in views]


def _draw_view(arteries: Arteries, surface: Points, camera: Camera) -> Canvas:
    image, is_artery = render(arteries.labels, surface, camera)
    canvas = Canvas(image)
    for centerline in arteries.centerlines:
        for stretch in unassessable_stretches(centerline):
            canvas.dashes(camera.project(centerline.points[stretch])[:, :2], WHITE, dash=3)
    _name_segments(canvas, arteries, camera, is_artery)
    rightwards, downwards, _ = camera.view.axes
    canvas.sides(rightwards)
    canvas.label((canvas.width / 2, 14), direction_letters(-downwards), GREY)
    canvas.label((canvas.width / 2, canvas.height - 14), direction_letters(downwards), GREY)
    canvas.text((8, 14), camera.view.title)
    canvas.scale_bar(camera.pixels_per_mm)
    return canvas


def _name_segments(canvas: Canvas, arteries: Arteries, camera: Camera, is_artery: NDArray[np.bool_]) -> None:
    """Each name goes where it hides least of the tree and of the other names, with a line to its segment."""
    width, height = NAME_SIZE
    crowding = ndimage.uniform_filter(is_artery.astype(np.float32), (height, width))
    crowding[: 2 * height] = crowding[-2 * height :] = crowding[:, :width] = crowding[:, -width:] = 1
    names = []
    for segment, course in _courses(arteries).items():
        anchors = camera.project(course[(np.array(ANCHORS_ALONG_SEGMENT) * len(course)).astype(int)])[:, :2]
        anchor, (x, y) = _quietest(anchors, crowding)
        crowding[max(y - height, 0) : y + height, max(x - width, 0) : x + width] += 1
        canvas.draw.line([*anchor, x, y], fill=SEGMENTS[segment].colour)
        names.append(((x, y), SEGMENTS[segment]))
    for position, definition in names:
        canvas.label(position, definition.name, definition.colour)


def _quietest(anchors: Floats, crowding: NDArray[np.float32]) -> tuple[Floats, list[int]]:
    spots = np.clip(anchors[:, None] + _OFFSETS, 0, len(crowding) - 1).astype(int)
    # A few pixels more of line cost as much as hiding a hundredth of the name's room.
    effort = np.linalg.norm(_OFFSETS, axis=1) / 600 + np.arange(len(anchors))[:, None] / 100
    best = np.unravel_index(np.argmin(crowding[spots[..., 1], spots[..., 0]] + effort), effort.shape)
    return anchors[best[0]], spots[best].tolist()


def _courses(arteries: Arteries) -> dict[Segment, Points]:
    """The points of each named segment, in order along it."""
    return {
        Segment(number): centerline.points[centerline.segments == number]
        for centerline in arteries.centerlines
        for number in np.unique(centerline.segments)
        if number != Segment.OTHER
    }
