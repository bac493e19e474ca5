"""The result of one scan. The SEG, the SR, the JSON and the pictures are all made from this value."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from coronode.core.geometry import Floats, Point, Points, SparseVolume, Volume
from coronode.core.segments import Segment

DISCLAIMER = "Coronode is not a certified medical device. Verify every result on the source images."


class Status(StrEnum):
    SEEN = "seen"
    PARTLY_ASSESSABLE = "partly assessable"
    UNCERTAIN_NAME = "uncertain name"
    NOT_VISUALIZED = "not visualized"  # a main-vessel segment, which may be occluded
    NOT_IDENTIFIED = "not identified"  # a branch that many hearts lack


class Dominance(StrEnum):
    RIGHT = "right"
    LEFT = "left"
    BALANCED = "balanced"
    UNDETERMINED = "undetermined"


class Side(StrEnum):
    LEFT = "left"
    RIGHT = "right"


class Sinus(StrEnum):
    LEFT = "left"
    RIGHT = "right"
    NON_CORONARY = "non-coronary"
    UNDETERMINED = "undetermined"


class Concern(StrEnum):
    LOW_CONTRAST = "low_contrast"
    HIGH_NOISE = "high_noise"
    COARSE_VOXELS = "coarse_voxels"
    LOSSY_COMPRESSION = "lossy_compression"
    IRREGULAR_SLICES = "irregular_slices"
    HEART_CUT_OFF = "heart_cut_off"
    OSTIUM_NOT_FOUND = "ostium_not_found"
    UNUSUAL_ORIGIN = "unusual_origin"
    VESSEL_ENDS_EARLY = "vessel_ends_early"
    NOT_ASSESSABLE = "not_assessable"
    STENT = "stent"
    GRAFT = "graft"


@dataclass(frozen=True)
class QualityNote:
    concern: Concern
    text: str  # one sentence for the radiologist


@dataclass(frozen=True)
class Sizes:
    """Diameters are None where no part of the segment can be assessed."""

    length_mm: float
    volume_mm3: float
    mean_diameter_mm: float | None
    min_diameter_mm: float | None  # For `report.json` alone: a reader would take it for a stenosis grade.


@dataclass(frozen=True, eq=False)
class Finding:
    """`sizes` and `point`, which lies in the segment's lumen, are None when it was not found."""

    segment: Segment
    status: Status
    sizes: Sizes | None = None
    point: Point | None = None


@dataclass(frozen=True, eq=False)
class Centerline:
    """One vessel, smooth and evenly sampled, from the ostium (LAD, Cx, RCA) or its origin (a branch) to its tip."""

    vessel: str  # unique: a vessel of the segment table, or "other-1", "other-2", ...
    points: Points
    segments: NDArray[np.uint8]  # of each point
    diameters_mm: Floats  # NaN where not assessable: a joined or stented stretch


@dataclass(frozen=True, eq=False)
class Ostium:
    side: Side
    point: Point
    sinus: Sinus


@dataclass(frozen=True, eq=False)
class Arteries:
    labels: SparseVolume  # segment numbers, uint8, on the input's grid
    centerlines: tuple[Centerline, ...]
    findings: tuple[Finding, ...]  # the 16, and L-PDA and L-PLB where found, by number
    dominance: Dominance
    ostia: tuple[Ostium, ...]
    notes: tuple[QualityNote, ...]


@dataclass(frozen=True)
class PassedOver:
    series_uid: str
    label: str  # number, description and phase, as a reader knows the series
    reason: str


@dataclass(frozen=True)
class Source:
    """The DICOM images that were analysed."""

    series_uid: str
    series_number: int | None
    description: str
    phase: str | None  # such as "75%"
    passed_over: tuple[PassedOver, ...] = ()


@dataclass(frozen=True, eq=False)
class Analysis:
    arteries: Arteries
    heart: Volume | None  # `Structure` labels, on a grid of their own
    notes: tuple[QualityNote, ...]  # all of them, the arteries' too
    model: str | None  # the weights' identity; None when a given mask was named
    source: Source | None = None
