"""The named tree over the heart's outline, with the quality notes."""

from coronode.core.analysis import Analysis
from coronode.pictures.picture import Picture


def draw_preview(analysis: Analysis) -> Picture:
    raise NotImplementedError
