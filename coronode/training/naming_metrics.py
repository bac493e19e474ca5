"""How well segments are named: the presence, overlap and confusion matrix of Ren et al. (2023).

Their overlap was an expert's verdict on a segment's two ends. Here it is the share of its true centerline that has
the right name, which needs no reader.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from coronode.core.geometry import SparseVolume
from coronode.core.segments import ALWAYS_REPORTED, Segment
from coronode.training.metrics import defined_mean, ratio, skeleton

MATCH_MM = 1.5  # A true centerline point with no found lumen this near is missed.
MISSED = 0


@dataclass(frozen=True, eq=False)
class Naming:
    """One scan. `confusion[true, given]` counts true centerline voxels by segment number; column 0 is the missed."""

    true: frozenset[Segment]
    found: frozenset[Segment]
    confusion: NDArray[np.int64]

    @classmethod
    def of(cls, found: SparseVolume, truth: SparseVolume, true_axis: SparseVolume | None = None) -> Self:
        """Both hold segment numbers, on any grids. A caller that has the truth's `skeleton` can pass it."""
        axis = true_axis or skeleton(truth)
        nearest = KDTree(found.points).query(axis.points, distance_upper_bound=MATCH_MM)[1]
        confusion = np.zeros((len(Segment) + 1,) * 2, np.int64)
        np.add.at(confusion, (axis.values, np.append(found.values, MISSED)[nearest]), 1)
        true, given = (frozenset(map(Segment, np.unique(labels.values).tolist())) for labels in (truth, found))
        return cls(true, given, confusion)

    def overlap(self, segment: Segment) -> float:
        """Of the stretch that was found. As in the paper, only for a segment that both have."""
        row = self.confusion[segment]
        return ratio(row[segment], row.sum() - row[MISSED] if segment in self.found else 0)

    def coverage(self, segment: Segment) -> float:
        """The share of the true centerline that was found, under whatever name."""
        row = self.confusion[segment]
        return ratio(row.sum() - row[MISSED], row.sum())


@dataclass(frozen=True)
class NamingScores:
    """The first four say whether segments exist. Each segment of each scan counts once."""

    precision: float
    sensitivity: float
    accuracy: float
    f1: float
    overlap: float
    coverage: float


def score_naming(scans: Sequence[Naming], segments: Iterable[Segment] = ALWAYS_REPORTED) -> NamingScores:
    """Over the paper's 16 segments, unless told which."""
    pairs = [(scan, segment) for segment in segments for scan in scans]
    verdicts = [(segment in scan.true, segment in scan.found) for scan, segment in pairs]
    hits, missed, invented = map(verdicts.count, ((True, True), (True, False), (False, True)))
    return NamingScores(
        precision=ratio(hits, hits + invented),
        sensitivity=ratio(hits, hits + missed),
        accuracy=ratio(len(pairs) - missed - invented, len(pairs)),
        f1=ratio(2 * hits, 2 * hits + missed + invented),
        overlap=defined_mean([scan.overlap(segment) for scan, segment in pairs]),
        coverage=defined_mean([scan.coverage(segment) for scan, segment in pairs]),
    )
