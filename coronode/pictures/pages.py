"""The pictures for the reader: a summary, then the reformats of each named vessel."""

from coronode.core.analysis import Analysis
from coronode.core.geometry import Volume
from coronode.pictures.picture import Picture


def draw_pages(analysis: Analysis, ct: Volume) -> list[Picture]:
    raise NotImplementedError
