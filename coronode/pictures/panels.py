"""One vessel's images: cuts along it and across it, with what the analysis marked."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from coronode.core.analysis import Analysis, Centerline
from coronode.core.curves import arc_lengths, unit
from coronode.core.geometry import Floats, Volume
from coronode.core.segments import SEGMENTS
from coronode.core.wording import CAUSES, numbered_lesions, stenosis_figures
from coronode.pictures.canvas import GREY, LINE_HEIGHT, OUTLINE, UNREADABLE, Canvas
from coronode.pictures.captions import lesion_colour
from coronode.pictures.courses import Span, segment_runs, span_on
from coronode.pictures.reformat import SIDE_ROOM_MM, Surface, crosswise_directions, curved, sample_lines, straightened
from coronode.pictures.window import DisplayWindow

CLEARANCE_MM = 5  # Marks keep this far from the centerline, so that none hides the lumen or the wall.
EDGE_PIXELS = 14
MARK_SMOOTHING_POINTS = 8  # so that marks do not loop beside a winding vessel
SECTION_MM = 12
OUTLINE_FINENESS = 3  # Pillow smooths no line, so an outline is drawn larger and reduced.

Size = tuple[int, int]  # width, height


class Mark(NamedTuple):
    """A lesion, which has a number, or a stent or a stretch that cannot be read."""

    span: Span
    words: str
    colour: str
    number: int | None = None


def _fitting_scale(surface: Surface, size: Size) -> float:
    return float(min(size[0] / (np.ptp(surface.xs) + 2 * SIDE_ROOM_MM), size[1] / surface.ys[-1]))


class Panels:
    def __init__(self, course: Centerline, analysis: Analysis, ct: Volume) -> None:
        self.course, self.along_mm, self._ct = course, arc_lengths(course.points), ct
        self.window = DisplayWindow.for_arteries(analysis.arteries.centerlines, ct)
        self.directions = crosswise_directions(course.points)
        self.straight = straightened(course.points, self.directions)
        arteries = analysis.arteries
        marked = [
            *((stretch, CAUSES[stretch.cause], UNREADABLE, None) for stretch in arteries.unreadable),
            *((stent, "stent", GREY, None) for stent in arteries.stents),
            *((x, stenosis_figures(x) or "", lesion_colour(x), n) for n, x in numbered_lesions(arteries).items()),
        ]
        self.marks = [
            Mark(span, words, colour, number)
            for stretch, words, colour, number in marked
            if (span := span_on(course, stretch, arteries))
        ]

    def curved_scale(self, size: Size) -> float:
        """The largest at which both curved reformats fit."""
        return min(_fitting_scale(curved(self.course.points, direction), size) for direction in self.directions)

    def curved(self, turn: int, size: Size) -> Canvas:
        surface = curved(self.course.points, self.directions[turn])
        scale = _fitting_scale(surface, size)
        panel = self._reformat(surface, size, scale, 0)
        path = surface.course * scale + [size[0] / 2, 0]
        aside = unit(ndimage.gaussian_filter1d(np.gradient(path, axis=0), MARK_SMOOTHING_POINTS, axis=0)[:, ::-1])
        aside *= np.array([1, -1]) * CLEARANCE_MM * scale
        self._draw_marks(panel, path, aside)

        def beside(index: int, reach: float) -> tuple[float, float]:
            """On the side with more room, or for a negative reach on the other."""
            side = min((1, -1), key=lambda side: abs(path[index, 0] + side * aside[index, 0] - size[0] / 2))
            offset = side * unit(aside[index]) * np.copysign(CLEARANCE_MM * scale + abs(reach), reach)
            x, y = np.clip(path[index] + offset, [28, EDGE_PIXELS], np.array(size) - [28, 52])  # above the scale
            return x, y

        free_from = 0.0  # so that the names of short segments do not cover each other
        for segment, run in segment_runs(self.course):
            x, y = beside((run.start + run.stop - 1) // 2, 34)
            panel.label((x, max(y, free_from)), SEGMENTS[segment].name, SEGMENTS[segment].colour)
            free_from = max(y, free_from) + LINE_HEIGHT
        for mark in self.marks:
            if mark.number:
                panel.badge(beside(self.index_at(mark.span.at_mm), -14), mark.number, mark.colour)
        panel.sides(self.directions[turn])
        panel.scale_bar(scale)
        return panel

    def straightened(self, turn: int, size: Size, scale: float, top_mm: float) -> Canvas:
        """`top_mm` is how far along the course the panel starts."""
        surface = self.straight[turn]
        panel = self._reformat(surface, size, scale, top_mm + surface.ys[1])
        path = np.column_stack([np.full(len(self.along_mm), size[0] / 2), (self.along_mm - top_mm) * scale])
        self._draw_marks(
            panel, path, np.tile([min(CLEARANCE_MM * scale, size[0] / 2 - EDGE_PIXELS), 0], (len(path), 1))
        )
        return panel

    def section(self, at_mm: float, pixels: int, is_outlined: bool = True) -> Canvas:
        """The first straightened reformat cuts it from left to right, and the second from top to bottom."""
        index = self.index_at(at_mm)
        centre, axes = self.course.points[index], np.array([surface.across[index + 1] for surface in self.straight])
        offsets = self._samples(pixels, pixels / SECTION_MM) - SECTION_MM / 2
        hu = sample_lines(self._ct, centre + offsets[:, None] * axes[1], axes[0], offsets)
        panel = Canvas(self.window.image(hu, (pixels, pixels)))
        if is_outlined and self.course.outlines is not None and not np.isnan(self.course.diameters_mm[index]):
            outline = ((self.course.outlines[index] - centre) @ axes.T / SECTION_MM + 0.5) * pixels * OUTLINE_FINENESS
            ink = Image.new("L", (pixels * OUTLINE_FINENESS,) * 2)
            if np.isfinite(outline).all():
                ImageDraw.Draw(ink).line([*outline.ravel(), *outline[0]], 255, OUTLINE_FINENESS + 1, "curve")
            panel.image.paste(OUTLINE, mask=ink.reduce(OUTLINE_FINENESS))
        return panel

    def index_at(self, at_mm: float) -> int:
        return int(np.abs(self.along_mm - at_mm).argmin())

    def _samples(self, pixels: int, scale: float) -> Floats:
        """A little finer than the voxels: finer still would cost time and show no more."""
        count = max(round(pixels / max(1, 0.6 * self._ct.grid.spacing.min() * scale)), 1)
        return (np.arange(count) + 0.5) * pixels / count / scale

    def _reformat(self, surface: Surface, size: Size, scale: float, top_mm: float) -> Canvas:
        panel = Canvas.blank(*size)
        first, last = max(round(-top_mm * scale), 0), min(round((surface.ys[-1] - top_mm) * scale), size[1])
        xs, ys = self._samples(size[0], scale) - size[0] / 2 / scale, self._samples(last - first, scale)
        hu = surface.sample(self._ct, xs, ys + top_mm + first / scale)
        panel.image.paste(self.window.image(hu, (size[0], last - first)), (0, first))
        return panel

    def _draw_marks(self, panel: Canvas, path: Floats, aside: Floats) -> None:
        """On both sides: a tick where each segment starts and where the last one ends, and a line along each mark."""
        runs = segment_runs(self.course)
        for side in (-1, 1):
            beside = path + side * aside
            for segment, index in [*((segment, run.start) for segment, run in runs), (runs[-1][0], -1)]:
                outer = beside[index] + side * unit(aside[index]) * EDGE_PIXELS
                panel.draw.line([*beside[index], *outer], fill=SEGMENTS[segment].colour, width=3)
            for mark in self.marks:
                at = np.linspace(mark.span.start_mm, mark.span.end_mm, 24)
                line = np.column_stack([np.interp(at, self.along_mm, values) for values in beside.T])
                if mark.number:
                    panel.draw.line(line.ravel().tolist(), fill=mark.colour, width=2)
                else:
                    panel.dashes(line, mark.colour, dash=4)
