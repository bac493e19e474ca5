"""One vessel's page: two curved reformats, two straightened ones, and the diameter profile beside them."""

from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from scipy import ndimage

from coronode.core.analysis import Analysis, Centerline, Status
from coronode.core.curves import unit
from coronode.core.geometry import Floats, Volume
from coronode.core.segments import SEGMENTS, Segment
from coronode.pictures.canvas import (
    FOOTER_HEIGHT,
    GREY,
    LINE_HEIGHT,
    MARGIN,
    PAGE_HEIGHT,
    PAGE_WIDTH,
    SMALL_SIZE,
    WARNING,
    Canvas,
)
from coronode.pictures.captions import HEADER_HEIGHT, draw_heading
from coronode.pictures.picture import Picture
from coronode.pictures.profile import draw_profile
from coronode.pictures.reformat import Surface, crosswise_directions, curved, straightened
from coronode.pictures.stretches import segment_stretches, unassessable_stretches

PANEL_TOP = HEADER_HEIGHT + LINE_HEIGHT
PANEL_HEIGHT = PAGE_HEIGHT - PANEL_TOP - FOOTER_HEIGHT - LINE_HEIGHT
CURVED_WIDTH, STRAIGHTENED_WIDTH = 460, 140
PROFILE_WIDTH = PAGE_WIDTH - 2 * (MARGIN + CURVED_WIDTH + STRAIGHTENED_WIDTH)
MAX_PIXELS_PER_MM = 8
SIDE_ROOM_MM = 10  # between the vessel and the edge of a curved reformat
CLEARANCE_MM = 5  # Marks keep this far from the centerline, so that none hides the lumen or the wall.
MARK_SMOOTHING_POINTS = 8  # so that marks do not loop beside a winding vessel

WINDOW_BOTTOM_HU, MIN_WINDOW_TOP_HU = -200, 600
BLOOD_PERCENTILE = 90  # of the centerlines' HU: thin vessels look dimmer than their blood
WINDOW_TOP_PER_BLOOD = 1.8  # so that calcium is still brighter than the lumen


class Window(NamedTuple):
    bottom_hu: int
    top_hu: int

    @classmethod
    def for_arteries(cls, centerlines: tuple[Centerline, ...], ct: Volume) -> Self:
        """One window for all vessels of a study, set by their enhancement."""
        blood_hu = np.percentile(ct.at(np.concatenate([line.points for line in centerlines])), BLOOD_PERCENTILE)
        return cls(WINDOW_BOTTOM_HU, max(MIN_WINDOW_TOP_HU, round(WINDOW_TOP_PER_BLOOD * blood_hu / 100) * 100))

    def __str__(self) -> str:
        return f"Window {self.top_hu - self.bottom_hu} HU, level {(self.top_hu + self.bottom_hu) // 2} HU."


def draw_vessel_page(centerline: Centerline, analysis: Analysis, ct: Volume) -> Picture:
    window = Window.for_arteries(analysis.arteries.centerlines, ct)
    directions = crosswise_directions(centerline.points)
    straight = straightened(centerline.points, directions)
    scale = min(MAX_PIXELS_PER_MM, PANEL_HEIGHT / straight[0].ys[-1])
    panels = [
        *(_curved_panel(centerline, direction, scale, ct, window) for direction in directions),
        *(_panel(centerline, surface, STRAIGHTENED_WIDTH, scale, ct, window) for surface in straight),
        draw_profile(centerline, straight[0].course[:, 1] * scale, scale, (PROFILE_WIDTH, PANEL_HEIGHT)),
    ]
    titles = ("Curved 0°", "Curved 90°", "Straightened 0°", "Straightened 90°", "Lumen diameter, mm")
    canvas = Canvas.blank()
    draw_heading(canvas, _title(centerline, analysis), analysis)
    left = MARGIN
    for title, panel in zip(titles, panels, strict=True):
        canvas.text((left + panel.width / 2, PANEL_TOP - LINE_HEIGHT / 2), title, size=SMALL_SIZE, anchor="mm")
        canvas.paste(panel, left, PANEL_TOP)
        left += panel.width
    legend = f"{window} Dashed: not assessable. The automatic profile is no stenosis grade."
    canvas.text((MARGIN, PANEL_TOP + PANEL_HEIGHT + LINE_HEIGHT * 0.7), legend, GREY, SMALL_SIZE)
    return canvas.finish(centerline.vessel)


def _title(centerline: Centerline, analysis: Analysis) -> str:
    uncertain = [
        SEGMENTS[finding.segment].name
        for finding in analysis.arteries.findings
        if finding.status is Status.UNCERTAIN_NAME and finding.segment in centerline.segments
    ]
    return centerline.vessel + (f" (uncertain name: {', '.join(uncertain)})" if uncertain else "")


def _curved_panel(centerline: Centerline, direction: Floats, scale: float, ct: Volume, window: Window) -> Canvas:
    surface = curved(centerline.points, direction)
    scale = min(scale, CURVED_WIDTH / (np.ptp(surface.xs) + 2 * SIDE_ROOM_MM))
    panel = _panel(centerline, surface, CURVED_WIDTH, scale, ct, window)
    course = _in_pixels(surface, CURVED_WIDTH, scale)
    normals = _normals(course)
    for segment, stretch in segment_stretches(centerline):
        _name(panel, segment, course[stretch], normals[stretch] * 2 * CLEARANCE_MM * scale)
    panel.sides(direction)
    panel.scale_bar(scale)
    return panel


def _panel(centerline: Centerline, surface: Surface, width: int, scale: float, ct: Volume, window: Window) -> Canvas:
    """The reformat, with a tick on both sides where each segment starts and where the last one ends."""
    panel = Canvas.blank(width, PANEL_HEIGHT)
    panel.image.paste(_grey_image(surface, (width, round(surface.ys[-1] * scale)), scale, ct, window))
    course = _in_pixels(surface, width, scale)
    aside = _normals(course) * CLEARANCE_MM * scale
    stretches = segment_stretches(centerline)
    for side in (-1, 1):
        for segment, index in [*((segment, run.start) for segment, run in stretches), (stretches[-1][0], -1)]:
            inner, outer = (course[index] + side * reach * aside[index] for reach in (1, 1.6))
            panel.draw.line([*inner, *outer], fill=SEGMENTS[segment].colour, width=3)
        for stretch in unassessable_stretches(centerline):
            panel.dashes(course[stretch] + side * aside[stretch], WARNING, dash=4)
    return panel


def _grey_image(surface: Surface, size: tuple[int, int], scale: float, ct: Volume, window: Window) -> Image.Image:
    """Sampled a little finer than the voxels, then enlarged: finer sampling would cost time and show no more."""
    step = max(1, 0.75 * ct.grid.spacing.min() * scale)
    xs, ys = ((np.arange(count := round(pixels / step)) + 0.5) * pixels / count / scale for pixels in size)
    hu = surface.sample(ct, xs - size[0] / 2 / scale, ys)
    grey = np.clip((hu - window.bottom_hu) * (255 / (window.top_hu - window.bottom_hu)), 0, 255).astype(np.uint8)
    return Image.fromarray(grey).resize(size, Image.Resampling.BICUBIC)


def _name(panel: Canvas, segment: Segment, course: Floats, aside: Floats) -> None:
    """Beside the segment's middle, on the side with more room."""
    middle = len(course) // 2
    x, y = min((course[middle] + side * aside[middle] for side in (1, -1)), key=lambda at: abs(at[0] - panel.width / 2))
    panel.label((x, max(y, LINE_HEIGHT / 2)), SEGMENTS[segment].name, SEGMENTS[segment].colour)


def _in_pixels(surface: Surface, width: int, scale: float) -> Floats:
    return surface.course * scale + [width / 2, 0]


def _normals(course: Floats) -> Floats:
    tangents = ndimage.gaussian_filter1d(np.gradient(course, axis=0), MARK_SMOOTHING_POINTS, axis=0)
    return unit(tangents[:, ::-1] * [1, -1])
