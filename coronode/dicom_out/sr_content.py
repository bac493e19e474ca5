"""What the SR says: the two containers of TID 1500.

Only a segment that was found has a measurement group, as OHIF fails on a group without coordinates.
The statuses of all segments, and what concerns the whole study, are qualitative evaluations.
"""

from collections.abc import Iterator

from pydicom import Dataset

from coronode import __version__
from coronode.core.analysis import DISCLAIMER, Analysis, Finding, Sizes, Source
from coronode.core.geometry import Point
from coronode.core.segments import SEGMENTS
from coronode.core.wording import as_reported, findings_text
from coronode.dicom_out import codes
from coronode.dicom_out.frames import locate
from coronode.dicom_out.header import SOFTWARE_NAME, instance_reference, slice_reference, source_uid
from coronode.dicom_out.seg import tracking_uid
from coronode.dicom_out.sr_items import CONTEXT, MODIFIES, code, container, image, number, point, text, uid
from coronode.series.scan import Scan


def measurements(analysis: Analysis, scan: Scan, seg: Dataset | None) -> Dataset | None:
    """Two groups with one tracking UID for each segment found: its sizes, and a point. TID 1411 allows no point."""
    source = scan.slices[0].header
    groups = []
    for finding in analysis.arteries.findings:
        if finding.sizes is None or finding.point is None:
            continue
        names, sizes = _identification(finding, source), list(_sizes(as_reported(finding.sizes)))
        place = _point_on_image(finding.point, scan)
        if region := _segment_reference(finding, seg, source_uid(source, "SeriesInstanceUID")):
            groups.append(container(codes.MEASUREMENT_GROUP, [*names, *region, *sizes], "1411"))
            groups.append(container(codes.MEASUREMENT_GROUP, [*names, place], "1410"))
        else:
            groups.append(container(codes.MEASUREMENT_GROUP, [*names, place, *sizes], "1410"))
    return container(codes.IMAGING_MEASUREMENTS, [*_algorithm(analysis.model), *groups]) if groups else None


def evaluations(analysis: Analysis) -> Dataset:
    arteries = analysis.arteries
    return _evaluations(
        text(codes.FINDINGS, findings_text(analysis)),
        code(codes.DOMINANCE, codes.DOMINANCES[arteries.dominance]),
        *(code(codes.segment_code(finding.segment), codes.STATUSES[finding.status]) for finding in arteries.findings),
        *(code(codes.OSTIA[ostium.side], codes.SINUSES[ostium.sinus]) for ostium in arteries.ostia),
        *(_images_used(analysis.source) if analysis.source else ()),
        *(text(codes.QUALITY_NOTE, note.text) for note in analysis.notes),
    )


def refusal_evaluations(reason: str) -> Dataset:
    findings = f"The coronary arteries were not analysed automatically. {reason}"
    return _evaluations(text(codes.FINDINGS, findings), text(codes.REFUSAL_REASON, reason))


def _evaluations(*items: Dataset) -> Dataset:
    return container(codes.QUALITATIVE_EVALUATIONS, [*items, text(codes.COMMENT, DISCLAIMER)])


def _algorithm(model: str | None) -> Iterator[Dataset]:
    yield text(codes.ALGORITHM_NAME, SOFTWARE_NAME, MODIFIES)
    yield text(codes.ALGORITHM_VERSION, __version__, MODIFIES)
    if model:
        yield text(codes.ALGORITHM_PARAMETERS, model, MODIFIES)


def _images_used(source: Source) -> Iterator[Dataset]:
    if source.series_number is not None:
        yield text(codes.SERIES_NUMBER, str(source.series_number))
    if source.description:
        yield text(codes.SERIES_DESCRIPTION, source.description)
    if source.phase:
        yield text(codes.CARDIAC_PHASE, source.phase)


def _identification(finding: Finding, source: Dataset) -> list[Dataset]:
    name = SEGMENTS[finding.segment].name
    return [
        text(codes.TRACKING_IDENTIFIER, name, CONTEXT),
        uid(codes.TRACKING_UID, tracking_uid(source, name), CONTEXT),
        code(codes.FINDING, codes.ARTERY_LUMEN),
        code(codes.FINDING_SITE, codes.segment_code(finding.segment), MODIFIES),
    ]


def _segment_reference(finding: Finding, seg: Dataset | None, source_series_uid: str) -> list[Dataset]:
    """Empty for a segment that was followed but has no lumen on any source slice."""
    numbers = {} if seg is None else {segment.TrackingID: segment.SegmentNumber for segment in seg.SegmentSequence}
    name = SEGMENTS[finding.segment].name
    if seg is None or name not in numbers:
        return []
    reference = instance_reference(seg)
    reference.ReferencedSegmentNumber = numbers[name]
    return [image(codes.REFERENCED_SEGMENT, reference), uid(codes.SOURCE_SERIES, source_series_uid)]


def _sizes(sizes: Sizes) -> Iterator[Dataset]:
    yield number(codes.LENGTH, sizes.length_mm, codes.MILLIMETRE)
    if sizes.mean_diameter_mm is not None:
        diameter = number(codes.LUMEN_DIAMETER, sizes.mean_diameter_mm, codes.MILLIMETRE)
        diameter.ContentSequence = [code(codes.DERIVATION, codes.MEAN, MODIFIES)]
        yield diameter
    yield number(codes.VOLUME, sizes.volume_mm3, codes.CUBIC_MILLIMETRE)


def _point_on_image(position: Point, scan: Scan) -> Dataset:
    nearest, row, column = locate(position, scan.slices)
    on_image = image(codes.SOURCE_OF_MEASUREMENT, slice_reference(nearest), "SELECTED FROM")
    return point(codes.IMAGE_REGION, row, column, on_image)
