"""The words beside the pictures. None of them identifies the patient."""

from coronode.core.analysis import Analysis
from coronode.core.wording import images_used
from coronode.pictures.canvas import GREY, HEADING_SIZE, MARGIN, Canvas, wrapped

HEADER_HEIGHT = 48
TREE_LEGEND = "Dashed: not assessable. Grey: unnamed branch. The heart is transparent."


def draw_heading(canvas: Canvas, title: str, analysis: Analysis) -> None:
    canvas.text((MARGIN, HEADER_HEIGHT / 2), title, size=HEADING_SIZE, bold=True)
    if images := images_used(analysis):
        canvas.text((canvas.width - MARGIN, HEADER_HEIGHT / 2), images, GREY, anchor="rm")


def dominance_line(analysis: Analysis) -> str:
    return f"Dominance: {analysis.arteries.dominance}"


def note_lines(analysis: Analysis, width: float) -> list[str]:
    return [line for note in analysis.notes for line in wrapped(f"• {note.text}", width)]
