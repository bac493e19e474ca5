"""One scan and its labels, as found on disk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Pair:
    """`name` and `patient` may identify someone, so neither goes into a model folder."""

    name: str  # a path, by which the user finds the pair
    patient: str
    images: tuple[Path, ...]  # one volume file, or the files of a DICOM series
    labels: tuple[Path, ...]  # volume files or SEGs: of the arteries, of the heart, or one of each
    label_names: Mapping[int, str] = field(default_factory=dict)
    problem: str | None = None  # what is wrong before any voxel is read
