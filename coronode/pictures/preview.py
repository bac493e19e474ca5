"""The named tree over the heart's outline, with the quality notes."""

from coronode.core.analysis import Analysis, Status
from coronode.core.segments import SEGMENTS
from coronode.pictures.canvas import FOOTER_HEIGHT, GREY, LINE_HEIGHT, MARGIN, WARNING, Canvas
from coronode.pictures.captions import HEADER_HEIGHT, TREE_LEGEND, dominance_line, draw_heading, note_lines
from coronode.pictures.picture import Picture
from coronode.pictures.tree import draw_views
from coronode.pictures.views import AP_CRANIAL, FROM_BELOW, LAO_CRANIAL

VIEWS = (AP_CRANIAL, LAO_CRANIAL, FROM_BELOW)
VIEW_SIZE = 580


def draw_preview(analysis: Analysis) -> Picture:
    width = len(VIEWS) * VIEW_SIZE
    warnings = [*_not_visualized(analysis), *note_lines(analysis, width)]
    text_top = HEADER_HEIGHT + VIEW_SIZE + MARGIN // 2
    canvas = Canvas.blank(width + 2 * MARGIN, text_top + (1 + len(warnings)) * LINE_HEIGHT + FOOTER_HEIGHT)
    draw_heading(canvas, "Coronary segments", analysis)
    for index, view in enumerate(draw_views(analysis, VIEWS, VIEW_SIZE)):
        canvas.paste(view, MARGIN + index * VIEW_SIZE, HEADER_HEIGHT)
    canvas.lines((MARGIN, text_top), [dominance_line(analysis)])
    canvas.text((canvas.width - MARGIN, text_top + LINE_HEIGHT / 2), TREE_LEGEND, GREY, anchor="rm")
    canvas.lines((MARGIN, text_top + LINE_HEIGHT), warnings, WARNING)
    return canvas.finish("preview")


def _not_visualized(analysis: Analysis) -> list[str]:
    """A picture alone does not show what is missing from it."""
    names = [SEGMENTS[f.segment].name for f in analysis.arteries.findings if f.status is Status.NOT_VISUALIZED]
    return [f"Not visualized: {', '.join(names)}"] if names else []
