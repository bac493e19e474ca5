"""Segmentations on the source slices: the coronary segments, and the heart's chambers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import ImageColor
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import UID, SegmentationStorage
from skimage.color import rgb2lab

from coronode import __version__
from coronode.core.analysis import Analysis, Concern
from coronode.core.seg_form import SegForm
from coronode.core.segments import SEGMENTS, Segment, Structure
from coronode.dicom_out import codes
from coronode.dicom_out.frames import Frame, dense_frames, image_size, sparse_frames
from coronode.dicom_out.header import (
    SOFTWARE_NAME,
    Series,
    code_item,
    instance_references,
    item,
    new_instance,
    source_uid,
)
from coronode.dicom_out.identity import Identity, stable_uid
from coronode.dicom_out.seg_frames import add_binary_frames, add_labelmap_frames
from coronode.series.scan import Scan

LABELMAP_STORAGE = UID("1.2.840.10008.5.1.4.1.1.66.7")


class Label(NamedTuple):
    name: str
    code: Code
    colour: str


class Subject(NamedTuple):
    """What a SEG shows."""

    name: str
    series_number: int
    labels: Mapping[int, Label]


def _chamber(name: str, snomed_code: str, colour: str) -> Label:
    return Label(name, Code(snomed_code, "SCT", name), colour)


ARTERIES = Subject(
    "coronary segments", 1, {s: Label(SEGMENTS[s].name, codes.segment_code(s), SEGMENTS[s].colour) for s in Segment}
)
CHAMBERS = Subject(
    "heart chambers",
    4,
    {
        Structure.MYOCARDIUM: _chamber("Left ventricle myocardium", "49848007", "#009e73"),
        Structure.LA: _chamber("Left atrium", "82471001", "#e69f00"),
        Structure.LV: _chamber("Left ventricle", "87878005", "#f0e442"),
        Structure.RA: _chamber("Right atrium", "73829009", "#56b4e9"),
        Structure.RV: _chamber("Right ventricle", "53085002", "#0072b2"),
        Structure.AORTA: _chamber("Ascending aorta", "54247002", "#d55e00"),
        Structure.PULMONARY_ARTERY: _chamber("Pulmonary artery", "81040000", "#cc79a7"),
    },
)


def build_seg(analysis: Analysis, scan: Scan, identity: Identity, form: SegForm = SegForm.BINARY) -> Dataset | None:
    """The coronary segments, or None when none was found: a SEG cannot be empty."""
    return _build(ARTERIES, sparse_frames(analysis.arteries.labels, scan.slices), analysis, scan, identity, form)


def build_chambers_seg(
    analysis: Analysis, scan: Scan, identity: Identity, form: SegForm = SegForm.BINARY
) -> Dataset | None:
    frames = dense_frames(analysis.heart, scan.slices) if analysis.heart else []
    return _build(CHAMBERS, frames, analysis, scan, identity, form)


def tracking_uid(instance: Dataset, name: str) -> str:
    """Names one structure of one study, in the SEG, in the SR and in every revision."""
    return stable_uid(source_uid(instance, "StudyInstanceUID"), str(instance.get("PatientID") or ""), name)


def _build(
    subject: Subject, frames: Sequence[Frame], analysis: Analysis, scan: Scan, identity: Identity, form: SegForm
) -> Dataset | None:
    if not frames:
        return None
    series = Series(f"{subject.name} {form}", subject.series_number, "SEG", subject.name)
    sop_class = LABELMAP_STORAGE if form is SegForm.LABELMAP else SegmentationStorage
    seg = new_instance(sop_class, series, scan.slices[0].header, identity, analysis.model)
    seg.update(_image(subject, analysis, scan))

    # Segment numbers must run from 1 without gaps, so they cannot be the labels.
    numbers = {label: number for number, label in enumerate(sorted({frame.label for frame in frames}), start=1)}
    frames = [frame._replace(label=numbers[frame.label]) for frame in frames]
    seg.SegmentSequence = [_segment(n, subject.labels[label], seg) for label, n in numbers.items()]
    if form is SegForm.LABELMAP:
        background = _segment(0, Label("Background", codes.BACKGROUND, "#000000"), seg)
        background.SegmentedPropertyCategoryCodeSequence = [code_item(codes.BACKGROUND)]
        seg.SegmentSequence.insert(0, background)
        add_labelmap_frames(seg, frames, scan)
    else:
        add_binary_frames(seg, _with_empty(frames, scan) if form is SegForm.BINARY_ALL_FRAMES else frames, scan)
    return seg


def _with_empty(frames: Sequence[Frame], scan: Scan) -> list[Frame]:
    pixels = {(frame.label, frame.slice_index): frame.pixels for frame in frames}
    return [
        Frame(label, index, pixels.get((label, index), np.empty(0, np.int32)))
        for label in {frame.label for frame in frames}
        for index in range(len(scan.slices))
    ]


def _image(subject: Subject, analysis: Analysis, scan: Scan) -> Dataset:
    source = scan.slices[0].header
    rows, columns = image_size(scan.slices[0])
    is_lossy = any(note.concern is Concern.LOSSY_COMPRESSION for note in analysis.notes)
    return item(
        ImageType=["DERIVED", "PRIMARY"],
        ContentLabel=subject.name.upper().split()[0],
        ContentDescription="Automatic. Coronode is not a certified medical device.",
        ContentCreatorName=None,
        FrameOfReferenceUID=source_uid(source, "FrameOfReferenceUID"),
        PositionReferenceIndicator=None,
        ReferencedSeriesSequence=[
            item(
                SeriesInstanceUID=source_uid(source, "SeriesInstanceUID"),
                ReferencedInstanceSequence=instance_references(scan.slices),
            )
        ],
        Rows=rows,
        Columns=columns,
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        PixelRepresentation=0,
        LossyImageCompression="01" if is_lossy else "00",
        SegmentsOverlap="NO",
    )


def _segment(number: int, label: Label, seg: Dataset) -> Dataset:
    algorithm = item(
        AlgorithmFamilyCodeSequence=[code_item(codes.ARTIFICIAL_INTELLIGENCE)],
        AlgorithmName=SOFTWARE_NAME,
        AlgorithmVersion=__version__,
    )
    return item(
        SegmentNumber=number,
        SegmentLabel=label.name,
        SegmentDescription=label.code.meaning,
        SegmentAlgorithmType="AUTOMATIC",
        SegmentAlgorithmName=SOFTWARE_NAME,
        SegmentationAlgorithmIdentificationSequence=[algorithm],
        SegmentedPropertyCategoryCodeSequence=[code_item(codes.ANATOMICAL_STRUCTURE)],
        SegmentedPropertyTypeCodeSequence=[code_item(label.code)],
        RecommendedDisplayCIELabValue=_cielab(label.colour),
        TrackingID=label.name,
        TrackingUID=tracking_uid(seg, label.name),
    )


def _cielab(colour: str) -> list[int]:
    """DICOM scales L* from 0..100, and a* and b* from -128..127, to 16 bits."""
    lab = rgb2lab(np.array(ImageColor.getrgb(colour)) / 255)
    return [round(value) for value in (lab - [0, -128, -128]) / [100, 255, 255] * 0xFFFF]
