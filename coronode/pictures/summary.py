"""The first page: the tree from four sides, the table of segments, dominance and the quality notes."""

from coronode.core.analysis import Analysis, Finding, Status
from coronode.core.segments import SEGMENTS
from coronode.core.wording import as_reported
from coronode.pictures.canvas import (
    FOOTER_HEIGHT,
    GREY,
    LINE_HEIGHT,
    MARGIN,
    PAGE_HEIGHT,
    PAGE_WIDTH,
    RULE,
    SMALL_SIZE,
    WARNING,
    WHITE,
    Canvas,
)
from coronode.pictures.captions import HEADER_HEIGHT, TREE_LEGEND, dominance_line, draw_heading, note_lines
from coronode.pictures.picture import Picture
from coronode.pictures.tree import draw_views
from coronode.pictures.views import AP_CRANIAL, FROM_BELOW, LAO_CRANIAL, RAO_CAUDAL

VIEWS = (RAO_CAUDAL, AP_CRANIAL, LAO_CRANIAL, FROM_BELOW)
VIEW_SIZE = (PAGE_HEIGHT - HEADER_HEIGHT - FOOTER_HEIGHT) // 2
TABLE_LEFT, TABLE_RIGHT = 2 * VIEW_SIZE + 2 * MARGIN, PAGE_WIDTH - MARGIN
NAME_LEFT, STATUS_LEFT = TABLE_LEFT + 24, TABLE_LEFT + 104
SIZE_COLUMNS = (("Length", "mm", TABLE_RIGHT - 190), ("Mean Ø", "mm", TABLE_RIGHT - 95), ("Volume", "mm³", TABLE_RIGHT))
STATUS_COLOURS = {Status.SEEN: WHITE, Status.NOT_IDENTIFIED: GREY}  # The others call for a look.


def draw_summary(analysis: Analysis) -> Picture:
    """The page grows when the notes need it: none may be cut off."""
    findings = analysis.arteries.findings
    notes = note_lines(analysis, TABLE_RIGHT - TABLE_LEFT)
    text_top = HEADER_HEIGHT + (len(findings) + 3) * LINE_HEIGHT
    canvas = Canvas.blank(height=max(PAGE_HEIGHT, text_top + (len(notes) + 5) * LINE_HEIGHT + FOOTER_HEIGHT))
    draw_heading(canvas, "Coronary segments", analysis)
    for index, view in enumerate(draw_views(analysis, VIEWS, VIEW_SIZE)):
        canvas.paste(view, MARGIN + index % 2 * VIEW_SIZE, HEADER_HEIGHT + index // 2 * VIEW_SIZE)
    _draw_table(canvas, findings)
    lines = [dominance_line(analysis), "Stenosis and plaque were not assessed.", ""]
    canvas.lines((TABLE_LEFT, text_top), [*lines, "Quality notes:" if notes else "No quality notes."])
    canvas.lines((TABLE_LEFT, text_top + 4 * LINE_HEIGHT), notes, WARNING)
    canvas.text((TABLE_LEFT, canvas.height - FOOTER_HEIGHT - LINE_HEIGHT / 2), TREE_LEGEND, GREY, SMALL_SIZE)
    return canvas.finish("summary")


def _draw_table(canvas: Canvas, findings: tuple[Finding, ...]) -> None:
    y = HEADER_HEIGHT + LINE_HEIGHT / 2
    canvas.text((TABLE_LEFT, y), "Segment", bold=True)
    canvas.text((STATUS_LEFT, y), "Status", bold=True)
    for heading, unit, right in SIZE_COLUMNS:
        canvas.text((right, y), heading, anchor="rm", bold=True)
        canvas.text((right, y + LINE_HEIGHT - 4), unit, GREY, SMALL_SIZE, "rm")
    for row, finding in enumerate(findings, start=2):
        _draw_row(canvas, finding, y + row * LINE_HEIGHT)


def _draw_row(canvas: Canvas, finding: Finding, y: float) -> None:
    definition = SEGMENTS[finding.segment]
    canvas.draw.line([TABLE_LEFT, y - LINE_HEIGHT / 2, TABLE_RIGHT, y - LINE_HEIGHT / 2], fill=RULE)
    canvas.text((NAME_LEFT, y), definition.name)
    canvas.text((STATUS_LEFT, y), finding.status, STATUS_COLOURS.get(finding.status, WARNING))
    if finding.sizes is None:
        return
    canvas.draw.rectangle((TABLE_LEFT, y - 7, TABLE_LEFT + 14, y + 7), fill=definition.colour)
    sizes = as_reported(finding.sizes)
    diameter = "n/a" if sizes.mean_diameter_mm is None else f"{sizes.mean_diameter_mm:.1f}"
    values = (f"{sizes.length_mm:.0f}", diameter, f"{sizes.volume_mm3:.0f}")
    for value, (_, _, right) in zip(values, SIZE_COLUMNS, strict=True):
        canvas.text((right, y), value, anchor="rm")
