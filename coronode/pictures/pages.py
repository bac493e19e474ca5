"""The pictures for the reader: a summary, then the reformats of each named vessel."""

from coronode.core.analysis import Analysis, Centerline
from coronode.core.geometry import Volume
from coronode.core.segments import SEGMENTS, Segment
from coronode.pictures.picture import Picture
from coronode.pictures.summary import draw_summary
from coronode.pictures.vessel_page import draw_vessel_page

MAIN_VESSELS = ("LAD", "Cx", "RCA")
_NAMED_VESSELS = [definition.vessel for segment, definition in SEGMENTS.items() if segment is not Segment.OTHER]
PAGE_ORDER = tuple(dict.fromkeys([*MAIN_VESSELS, *_NAMED_VESSELS]))


def draw_pages(analysis: Analysis, ct: Volume) -> list[Picture]:
    vessel_pages = [draw_vessel_page(centerline, analysis, ct) for centerline in _named_vessels(analysis)]
    return [draw_summary(analysis), *vessel_pages]


def _named_vessels(analysis: Analysis) -> list[Centerline]:
    by_vessel = {line.vessel: line for line in analysis.arteries.centerlines if len(line.points) > 1}
    if by_vessel.keys() & {"LAD", "Cx"}:  # Their pages start with the left main.
        by_vessel.pop("LM", None)
    return [by_vessel[vessel] for vessel in PAGE_ORDER if vessel in by_vessel]
