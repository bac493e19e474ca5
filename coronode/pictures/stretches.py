"""The stretches of a centerline."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coronode.core.analysis import Centerline
from coronode.core.segments import Segment


def segment_stretches(centerline: Centerline) -> list[tuple[Segment, slice]]:
    return [(Segment(centerline.segments[run.start]), run) for run in _runs(centerline.segments)]


def unassessable_stretches(centerline: Centerline) -> list[slice]:
    is_unassessable = np.isnan(centerline.diameters_mm)
    return [run for run in _runs(is_unassessable) if is_unassessable[run.start]]


def _runs(values: NDArray[Any]) -> list[slice]:
    """Each run of equal values, with the first point of the next, so that the runs join."""
    starts = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values) - 1]
    return [slice(start, stop + 1) for start, stop in pairwise(starts)]
