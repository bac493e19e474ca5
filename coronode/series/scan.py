"""A CT volume and the images that it was made from."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from pydicom import Dataset

from coronode.core.analysis import QualityNote, Source
from coronode.core.geometry import Floats, Point, Volume
from coronode.series.attributes import Attributes


@dataclass(frozen=True, eq=False)
class Slice:
    """One source image, or one frame of an Enhanced CT."""

    header: Dataset  # without pixels; the frames of one object share it
    frame: int | None  # from 1; None for a single-frame image
    position: Point  # of the first pixel's centre
    orientation: Floats  # (6,), as ImageOrientationPatient: along a row, then down a column
    pixel_spacing: tuple[float, float]  # as PixelSpacing: between rows, then between columns


@dataclass(frozen=True, eq=False)
class Scan:
    """`slices` ascend along the slice normal, and `ct` has their in-plane axes and pixel spacing.

    For an upright, evenly spaced series `ct.voxels[k]` is `slices[k]`. Any other is resampled,
    so go by patient coordinates. A NIfTI or NRRD file has no source and no slices.
    """

    ct: Volume
    source: Source | None = None
    notes: tuple[QualityNote, ...] = ()
    slices: tuple[Slice, ...] = ()

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.slices)


def fingerprint(slices: Iterable[Slice]) -> str:
    """Names a set of images, whatever their order, files or compression. It reveals no patient."""
    return digest(f"{image_name(each.header)}/{each.frame}" for each in slices)


def image_name(header: Dataset) -> str:
    """Images that a PACS has moved to another patient need a result of their own."""
    return "/".join(map(Attributes(header).text, ("PatientID", "SOPInstanceUID")))


def digest(names: Iterable[str]) -> str:
    return sha256("\n".join(sorted(set(names))).encode()).hexdigest()[:32]
