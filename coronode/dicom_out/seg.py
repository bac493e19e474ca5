"""Segmentations on the source slices: the coronary segments, and the heart's chambers."""

from collections.abc import Mapping, Sequence

import numpy as np
from highdicom import AlgorithmIdentificationSequence
from highdicom.color import CIELabColor
from highdicom.seg import Segmentation, SegmentDescription
from pydicom import Dataset
from pydicom.uid import RLELossless
from pydicom.valuerep import DSfloat

from coronode import __version__
from coronode.core.analysis import Analysis
from coronode.core.seg_form import SegForm
from coronode.dicom_out import codes
from coronode.dicom_out.encoding import encode_frame_groups
from coronode.dicom_out.frames import SegFrame, dense_frames, image_size, sparse_frames
from coronode.dicom_out.header import Series, file_image, header_arguments
from coronode.dicom_out.identity import SOFTWARE_NAME, Identity, stable_uid
from coronode.dicom_out.labels import ARTERIES, CHAMBERS, Label, Subject
from coronode.dicom_out.source import clean_copy, item, references, sop_uids, source_uid
from coronode.series.attributes import Attributes
from coronode.series.scan import Scan, Slice

NOT_CERTIFIED = "Coronode is not a certified medical device."


def build_seg(analysis: Analysis, scan: Scan, identity: Identity, form: SegForm = SegForm.BINARY) -> Dataset | None:
    """The coronary segments, or None when none was found: a SEG cannot be empty."""
    return _build(ARTERIES, sparse_frames(analysis.arteries.labels, scan.slices), analysis, scan, identity, form)


def build_chambers_seg(
    analysis: Analysis, scan: Scan, identity: Identity, form: SegForm = SegForm.BINARY
) -> Dataset | None:
    frames = dense_frames(analysis.heart, scan.slices) if analysis.heart else []
    return _build(CHAMBERS, frames, analysis, scan, identity, form)


def tracking_uid(source: Dataset, name: str) -> str:
    """Names one structure of one study, in the SEG, in the SR and in every revision."""
    return stable_uid(source_uid(source, "StudyInstanceUID"), Attributes(source).text("PatientID"), name)


def _build(
    subject: Subject, frames: Sequence[SegFrame], analysis: Analysis, scan: Scan, identity: Identity, form: SegForm
) -> Dataset | None:
    if not frames:
        return None
    # Segment numbers must run from 1 without gaps, so they cannot be the labels.
    numbers = {label: number for number, label in enumerate(sorted({frame.label for frame in frames}), start=1)}
    keeps_empty = form is SegForm.BINARY_ALL_FRAMES
    used = range(len(scan.slices)) if keeps_empty else sorted({frame.slice_index for frame in frames})
    pixels = np.zeros((len(used), *image_size(scan.slices[0])), np.uint8)
    planes = dict(zip(used, pixels, strict=True))
    for frame in frames:
        planes[frame.slice_index].ravel()[frame.pixels] = numbers[frame.label]
    sources = {stable_uid(str(index)): scan.slices[index] for index in used}
    is_supplied = subject is ARTERIES and analysis.supplied is not None
    header = scan.slices[0].header
    seg = Segmentation(
        source_images=_clean_images(sources, scan),
        pixel_array=pixels,
        segmentation_type="LABELMAP" if form is SegForm.LABELMAP else "BINARY",
        segment_descriptions=[_segment(n, subject.labels[label], header, is_supplied) for label, n in numbers.items()],
        omit_empty_frames=not keeps_empty,
        content_label=subject.name.upper().split()[0],
        content_description=f"{'Supplied mask' if is_supplied else 'Automatic'}. {NOT_CERTIFIED}",
        **header_arguments(
            Series(f"{subject.name} {form}", subject.series_number, subject.name), identity, analysis.model
        ),
    )
    if form is SegForm.LABELMAP:  # highdicom would leave this to GDCM, which aborts the process on some widths.
        seg.compress(RLELossless, encoding_plugin="pylibjpeg", generate_instance_uid=False)
    _refer_to_sources(seg, sources, scan)
    file_image(seg, scan)
    encode_frame_groups(seg)
    return seg


def _clean_images(sources: Mapping[str, Slice], scan: Scan) -> list[Dataset]:
    """Each slice as a single image under a stand-in UID, even a frame of an Enhanced CT, all with one orientation."""
    first = scan.slices[0]
    rows, columns = image_size(first)
    # A SEG pixel stands for the slab up to its neighbours, however thick the overlapping source slices were.
    step_mm = round(abs(scan.ct.grid.affine[:3, 0] @ np.cross(*first.orientation.reshape(2, 3))), 8)
    shared = clean_copy(first.header)
    del shared.SOPInstanceUID
    shared.update(
        item(
            Rows=rows,
            Columns=columns,
            PixelSpacing=list(first.pixel_spacing),
            SliceThickness=step_mm,
            SpacingBetweenSlices=step_mm,
            ImageOrientationPatient=[DSfloat(value, auto_format=True) for value in first.orientation.tolist()],
        )
    )
    images = [item(SOPInstanceUID=uid, ImagePositionPatient=each.position.tolist()) for uid, each in sources.items()]
    for image in images:
        image.update(shared)
    return images


def _refer_to_sources(seg: Dataset, sources: Mapping[str, Slice], scan: Scan) -> None:
    """Puts the true images in place of the stand-ins, and lists the whole series, as viewers expect."""
    for groups in seg.PerFrameFunctionalGroupsSequence:
        reference = groups.DerivationImageSequence[0].SourceImageSequence[0]  # The frames on one slice share it.
        if source := sources.get(reference.ReferencedSOPInstanceUID):
            reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = sop_uids(source.header)
            if source.frame is not None:
                reference.ReferencedFrameNumber = source.frame
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = references(each.header for each in scan.slices)
    del seg.SourceImageSequence


def _segment(number: int, label: Label, source: Dataset, is_supplied: bool) -> SegmentDescription:
    algorithm = AlgorithmIdentificationSequence(SOFTWARE_NAME, codes.ARTIFICIAL_INTELLIGENCE, __version__)
    segment = SegmentDescription(
        segment_number=number,
        segment_label=label.name,
        segmented_property_category=codes.ANATOMICAL_STRUCTURE,
        segmented_property_type=label.code,
        algorithm_type="SEMIAUTOMATIC" if is_supplied else "AUTOMATIC",
        algorithm_identification=algorithm,
        tracking_id=label.name,
        tracking_uid=tracking_uid(source, label.name),
        display_color=CIELabColor.from_string(label.colour),
    )
    segment.SegmentDescription = label.code.meaning
    return segment
