"""The lumen's diameter along a vessel, level with its straightened reformats."""

import math

import numpy as np

from coronode.core.analysis import Centerline
from coronode.core.geometry import Floats
from coronode.core.segments import SEGMENTS
from coronode.pictures.canvas import GREY, RULE, SMALL_SIZE, WARNING, Canvas
from coronode.pictures.stretches import segment_stretches, unassessable_stretches

RULER_WIDTH, NAMES_WIDTH = 56, 72
AXIS_HEIGHT = 22
RULER_STEP_MM = 10
MIN_AXIS_MM = 6
MAX_AXIS_MARKS = 7
UNASSESSABLE_FILL = "#3d3014"


def draw_profile(centerline: Centerline, rows: Floats, pixels_per_mm: float, size: tuple[int, int]) -> Canvas:
    """`rows` is the height in the picture of each point of the centerline."""
    canvas = Canvas.blank(*size)
    left, right = RULER_WIDTH, canvas.width - NAMES_WIDTH
    axis_mm = math.ceil(np.nanmax([MIN_AXIS_MM, *centerline.diameters_mm]))
    columns = left + centerline.diameters_mm / axis_mm * (right - left)
    for mm in range(0, axis_mm + 1, math.ceil(axis_mm / MAX_AXIS_MARKS)):
        x = left + mm / axis_mm * (right - left)
        canvas.draw.line([x, AXIS_HEIGHT, x, rows[-1]], fill=RULE)
        canvas.text((x, AXIS_HEIGHT / 2), str(mm), GREY, SMALL_SIZE, "mm")
    _draw_ruler(canvas, rows, pixels_per_mm)
    for stretch in unassessable_stretches(centerline):
        top, bottom = rows[stretch][[0, -1]]
        canvas.draw.rectangle((left, top, right, bottom), fill=UNASSESSABLE_FILL)
        if bottom - top >= SMALL_SIZE:
            canvas.text(((left + right) / 2, (top + bottom) / 2), "not assessable", WARNING, SMALL_SIZE, "mm")
    for segment, stretch in segment_stretches(centerline):
        colour = SEGMENTS[segment].colour
        top, bottom = rows[stretch][[0, -1]]
        canvas.draw.rectangle((right + 4, top, right + 9, bottom), fill=colour)
        canvas.text((right + 14, (top + bottom) / 2), SEGMENTS[segment].name, colour, SMALL_SIZE, bold=True)
        steps = np.column_stack([columns[stretch][:-1], rows[stretch][:-1], columns[stretch][1:], rows[stretch][1:]])
        for step in steps[~np.isnan(steps).any(axis=1)].tolist():
            canvas.draw.line(step, fill=colour, width=2)
    return canvas


def _draw_ruler(canvas: Canvas, rows: Floats, pixels_per_mm: float) -> None:
    """Millimetres from the vessel's origin."""
    for mm in range(int((rows[-1] - rows[0]) / pixels_per_mm) + 1):
        y, is_numbered = rows[0] + mm * pixels_per_mm, mm % RULER_STEP_MM == 0
        canvas.draw.line([0, y, 10 if is_numbered else 4, y], fill=GREY)
        if is_numbered:
            canvas.text((13, y), str(mm) if mm else "0 mm", GREY, SMALL_SIZE)
