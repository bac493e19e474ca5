"""CT series with the DICOM Segmentations that were drawn on them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.pixels.utils import iter_pixels

from coronode.core.geometry import Grid, Volume, Voxels
from coronode.core.refusal import Refusal
from coronode.series.attributes import Attributes, items
from coronode.series.headers import read_headers
from coronode.series.loading import load_scan
from coronode.series.ranking import rank
from coronode.series.rules import ANY_PATIENT_OR_PROTOCOL
from coronode.training.site.pair import Pair
from coronode.training.site.truth import GRIDS_DIFFER, MAX_OFFSET_VOXELS, Marks, Truth, legend_by_name, name_for_code

GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
GROUPS = ("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "SegmentIdentificationSequence")


def dicom_pairs(files: list[Path]) -> Iterator[Pair]:
    """Headers are read one at a time and not kept: a data set has hundreds of thousands."""
    images: dict[str, list[Path]] = defaultdict(list)
    segs: dict[str, list[Path]] = defaultdict(list)
    patients: dict[str, str] = {}
    for header in (header for path in files for header in read_headers([path])):
        if header.is_ct:
            images[header.series_uid].append(header.path)
            identifier, issuer, name = header.patient
            study = header.attributes.text("StudyInstanceUID")
            patients[header.series_uid] = f"{identifier}/{issuer}" if identifier else name or study
        elif header.attributes.text("Modality") == "SEG":
            sources = items(header.dataset, "ReferencedSeriesSequence")
            segs[Attributes(*sources).text("SeriesInstanceUID") or str(header.path)].append(header.path)
    for series, labels in segs.items():
        problem = None if series in images else "The CT series that the SEG refers to is not in the folder."
        yield Pair(str(labels[0]), patients.get(series, series), tuple(images[series]), tuple(labels), problem=problem)


def read_series(files: tuple[Path, ...], labels: tuple[Path, ...]) -> Volume:
    """Of a series that holds several phases, the one that the SEGs refer to."""
    ranking = rank(read_headers(files), ANY_PATIENT_OR_PROTOCOL)
    ranking.require_candidates()
    drawn_on = {
        Attributes(image).text("ReferencedSOPInstanceUID")
        for header in read_headers(labels)
        for series in items(header.dataset, "ReferencedSeriesSequence")
        for image in items(series, "ReferencedInstanceSequence")
    }
    referred = {
        stack: len(drawn_on & {frame.attributes.text("SOPInstanceUID") for frame in stack.frames})
        for stack in ranking.candidates
    }
    best, *others = sorted(referred, key=lambda stack: -referred[stack])
    if others and referred[others[0]] == referred[best]:
        raise Refusal("The series holds several phases, and the label does not say which it was drawn on.")
    return load_scan(best).ct


def read_seg(path: Path, grid: Grid) -> Truth:
    """BINARY, FRACTIONAL or LABELMAP."""
    try:
        seg = pydicom.dcmread(path)
        names = {int(segment.SegmentNumber): _name(segment) for segment in seg.SegmentSequence if segment.SegmentNumber}
        return Truth.painted(grid, _marks(seg, grid), legend_by_name(names))
    except Refusal:
        raise
    except Exception as error:  # pydicom has no one error for a malformed file
        raise Refusal(f"The SEG {path.name} is damaged or cut short.") from error


def _name(segment: Dataset) -> str:
    """A code that names one segment goes before the label, which is free text."""
    code = Attributes(*items(segment, "SegmentedPropertyTypeCodeSequence"))
    return name_for_code(code.text("CodeValue")) or Attributes(segment).text("SegmentLabel") or code.text("CodeMeaning")


def _marks(seg: Dataset, grid: Grid) -> Iterator[Marks]:
    shared = items(seg, "SharedFunctionalGroupsSequence")
    for own, pixels in zip(seg.PerFrameFunctionalGroupsSequence, _frames(seg), strict=True):
        frame = Attributes(*(group for each in (own, *shared) for name in GROUPS for group in items(each, name)))
        is_labelmap = seg.SegmentationType == "LABELMAP"
        rows, columns = np.nonzero(pixels if is_labelmap else pixels >= seg.get("MaximumFractionalValue", 1) / 2)
        first, down, along = _placement(frame, pixels.shape, grid)
        indices = first + rows[:, None] * down + columns[:, None] * along
        if ((indices < 0) | (indices >= grid.shape)).any():
            raise Refusal(f"{GRIDS_DIFFER}: the SEG reaches beyond the series.")
        values = pixels[rows, columns] if is_labelmap else np.full(len(rows), frame.integer("ReferencedSegmentNumber"))
        yield np.ravel_multi_index(tuple(indices.T), grid.shape), values


def _frames(seg: Dataset) -> Iterator[Voxels]:
    """One at a time: unpacked, a BINARY SEG takes gigabytes."""
    if seg.BitsAllocated > 1 or seg.file_meta.TransferSyntaxUID.is_compressed:
        yield from iter_pixels(seg)
        return
    packed, area = np.frombuffer(seg.PixelData, np.uint8), seg.Rows * seg.Columns
    for start in range(0, area * int(seg.NumberOfFrames), area):  # Frames follow each other with no padding.
        bits = np.unpackbits(packed[start // 8 : (start + area + 7) // 8], bitorder="little")
        yield bits[start % 8 :][:area].reshape(seg.Rows, seg.Columns)


def _placement(frame: Attributes, shape: tuple[int, ...], grid: Grid) -> Voxels:
    """The voxel under a frame's first pixel, and the steps for one row down and one column along."""
    position, axes, spacing = (np.array(frame.numbers(keyword)) for keyword in GEOMETRY)
    steps_mm = np.array([axes[3:], axes[:3]]) * spacing[:, None]
    first = grid.to_index(position)
    exact = np.vstack([first, grid.to_index(position + steps_mm) - first])
    whole = np.rint(exact).astype(np.intp)
    drift = np.abs(exact - whole) * np.array([1, *shape])[:, None]
    if drift.max() > MAX_OFFSET_VOXELS or (np.abs(whole[1:]).sum(axis=1) != 1).any():
        raise Refusal(f"{GRIDS_DIFFER}: the SEG's pixels do not lie on the series' voxels.")
    return whole
