"""The frames of a SEG: their pixels, and where each lies."""

from collections.abc import Iterable, MutableSequence, Sequence
from functools import cache

import numpy as np
from pydicom import Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence_item
from pydicom.tag import Tag
from pydicom.uid import RLELossless
from pydicom.valuerep import DSfloat

from coronode.dicom_out import codes
from coronode.dicom_out.frames import Frame, image_size
from coronode.dicom_out.header import code_item, item, slice_reference
from coronode.dicom_out.identity import stable_uid
from coronode.series.scan import Scan, Slice

_BY_SEGMENT = ("ReferencedSegmentNumber", "SegmentIdentificationSequence")
_BY_POSITION = ("ImagePositionPatient", "PlanePositionSequence")


def add_binary_frames(seg: Dataset, frames: Sequence[Frame], scan: Scan) -> None:
    """One bit for each pixel, and a frame for each segment on each slice. A frame's label is its segment number."""
    frames = sorted(frames, key=lambda frame: (frame.label, frame.slice_index))
    area = seg.Rows * seg.Columns
    words = -(-len(frames) * area // 16)
    packed = np.zeros(2 * words, np.uint8)
    for number, frame in enumerate(frames):
        bits = frame.pixels + np.int64(number * area)  # Frames follow each other with no padding.
        np.bitwise_or.at(packed, bits >> 3, (1 << (bits & 7)).astype(np.uint8))
    seg.update(item(SegmentationType="BINARY", BitsAllocated=1, BitsStored=1, HighBit=0))
    seg.add_new("PixelData", "OB", packed.tobytes())

    planes = _planes(frames, scan)
    ranks = {slice_index: rank for rank, slice_index in enumerate(planes, start=1)}
    identify = cache(lambda number: _encoded("SegmentIdentificationSequence", item(ReferencedSegmentNumber=number)))
    groups = [
        _frame_groups([frame.label, ranks[frame.slice_index]], *planes[frame.slice_index], identify(frame.label))
        for frame in frames
    ]
    _add_functional_groups(seg, groups, (_BY_SEGMENT, _BY_POSITION), scan)


def add_labelmap_frames(seg: Dataset, frames: Sequence[Frame], scan: Scan) -> None:
    """One byte for each pixel, holding its segment number, and a frame for each slice."""
    planes = _planes(frames, scan)
    ranks = {slice_index: rank for rank, slice_index in enumerate(planes)}
    pixels = np.zeros((len(planes), seg.Rows * seg.Columns), np.uint8)
    for frame in frames:
        pixels[ranks[frame.slice_index], frame.pixels] = frame.label
    groups = [_frame_groups([rank], *plane) for rank, plane in enumerate(planes.values(), start=1)]
    _add_functional_groups(seg, groups, (_BY_POSITION,), scan)
    seg.update(item(SegmentationType="LABELMAP", BitsAllocated=8, BitsStored=8, HighBit=7))
    seg.add_new("PixelPaddingValue", "US", 0)
    shape = image_size(scan.slices[0]) if len(planes) == 1 else (-1, *image_size(scan.slices[0]))
    seg.compress(RLELossless, pixels.reshape(shape), encoding_plugin="pylibjpeg", generate_instance_uid=False)


def _add_functional_groups(
    seg: Dataset, groups: list[Dataset], dimensions: Sequence[tuple[str, str]], scan: Scan
) -> None:
    organization = stable_uid(seg.SOPInstanceUID, "dimensions")
    seg.DimensionOrganizationSequence = [item(DimensionOrganizationUID=organization)]
    seg.DimensionIndexSequence = [
        item(DimensionOrganizationUID=organization, DimensionIndexPointer=Tag(index), FunctionalGroupPointer=Tag(group))
        for index, group in dimensions
    ]
    seg.SharedFunctionalGroupsSequence = [_shared_groups(scan)]
    seg.PerFrameFunctionalGroupsSequence = groups
    seg.NumberOfFrames = len(groups)
    _keep_encoded(seg, convert_encodings(seg.SpecificCharacterSet))


def _shared_groups(scan: Scan) -> Dataset:
    first = scan.slices[0]
    normal = np.cross(*first.orientation.reshape(2, 3))
    # A SEG pixel stands for the slab up to its neighbours, however thick the overlapping source slices were.
    (step_mm,) = _decimals([round(abs(scan.ct.grid.affine[:3, 0] @ normal), 8)])
    measures = item(PixelSpacing=_decimals(first.pixel_spacing), SliceThickness=step_mm, SpacingBetweenSlices=step_mm)
    return item(
        PixelMeasuresSequence=[measures],
        PlaneOrientationSequence=[item(ImageOrientationPatient=_decimals(first.orientation))],
    )


def _planes(frames: Sequence[Frame], scan: Scan) -> dict[int, tuple[RawDataElement, RawDataElement]]:
    """The position and the source of each slice in use, in ascending order."""
    derivation, purpose = code_item(codes.SEGMENTATION), code_item(codes.SOURCE_IMAGE)

    def describe(source: Slice) -> tuple[RawDataElement, RawDataElement]:
        image = slice_reference(source)
        image.update(item(PurposeOfReferenceCodeSequence=[purpose], SpatialLocationsPreserved="YES"))
        return (
            _encoded("PlanePositionSequence", item(ImagePositionPatient=_decimals(source.position))),
            _encoded("DerivationImageSequence", item(SourceImageSequence=[image], DerivationCodeSequence=[derivation])),
        )

    return {index: describe(scan.slices[index]) for index in sorted({frame.slice_index for frame in frames})}


def _frame_groups(dimension_indices: list[int], *groups: RawDataElement) -> Dataset:
    content = _encoded("FrameContentSequence", item(DimensionIndexValues=dimension_indices))
    dataset = Dataset({group.tag: group for group in (content, *groups)})
    _keep_encoded(dataset, default_encoding)
    return dataset


def _keep_encoded(dataset: Dataset, character_set: str | MutableSequence[str]) -> None:
    """Has pydicom write the encoded elements as they are, where it would parse them and encode them again."""
    dataset.set_original_encoding(False, True, character_set)


def _encoded(keyword: str, entry: Dataset) -> RawDataElement:
    """A sequence of one item, encoded once. Many frames share it, and encoding it for each would take seconds."""
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    write_sequence_item(buffer, entry, [default_encoding])
    value = buffer.getvalue()
    return RawDataElement(Tag(keyword), "SQ", len(value), value, 0, False, True)


def _decimals(values: Iterable[float]) -> list[DSfloat]:
    return [DSfloat(float(value), auto_format=True) for value in values]
