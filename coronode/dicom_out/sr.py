"""The structured report, and the short one for a study that could not be analysed."""

from pydicom import Dataset
from pydicom.uid import ComprehensiveSRStorage

from coronode.core.analysis import Analysis
from coronode.core.seg_form import SegForm
from coronode.dicom_out import codes
from coronode.dicom_out.header import (
    DEVICE_UID,
    SOFTWARE_NAME,
    Series,
    code_item,
    declare_character_set,
    instance_reference,
    instance_references,
    item,
    new_instance,
    source_uid,
    uids_of,
)
from coronode.dicom_out.identity import Identity
from coronode.dicom_out.sr_content import evaluations, measurements, refusal_evaluations
from coronode.dicom_out.sr_items import CONTEXT, MODIFIES, code, container, text, uid
from coronode.series.scan import Scan


def build_sr(
    analysis: Analysis, scan: Scan, identity: Identity, seg: Dataset | None, form: SegForm = SegForm.BINARY
) -> Dataset:
    """`seg` is what `build_seg` gave for this form. Each form has its own SR, since the SR points into the SEG."""
    source = scan.slices[0].header
    sr = _new_document(_series(form, "coronary report"), source, identity, analysis.model)
    evidence = [_series_reference(source_uid(source, "SeriesInstanceUID"), instance_references(scan.slices))]
    if seg is not None:
        evidence.append(_series_reference(seg.SeriesInstanceUID, [instance_reference(seg)]))
    sr.CurrentRequestedProcedureEvidenceSequence = [_study_reference(sr, evidence)]
    _add_content(sr, measurements(analysis, scan, seg), evaluations(analysis))
    return sr


def build_refusal_sr(reason: str, header: Dataset, identity: Identity, form: SegForm = SegForm.BINARY) -> Dataset:
    """Tells the reader not to wait. `header` is that of any image in the study."""
    sr = _new_document(_series(form, "report: not analysed"), header, identity, None)
    _add_content(sr, None, refusal_evaluations(reason))
    return sr


def _series(form: SegForm, description: str) -> Series:
    """A full report and a refusal take their UIDs alike, so that either can name the other as its predecessor."""
    return Series(f"report {form}", 2, "SR", description)


def _new_document(series: Series, source: Dataset, identity: Identity, model: str | None) -> Dataset:
    sr = new_instance(ComprehensiveSRStorage, series, source, identity, model)
    sr.update(
        item(
            CompletionFlag="COMPLETE",
            VerificationFlag="UNVERIFIED",
            PreliminaryFlag="PRELIMINARY",
            ReferencedPerformedProcedureStepSequence=[],
            PerformedProcedureCodeSequence=[code_item(codes.CORONARY_CTA)],
            CodingSchemeIdentificationSequence=[
                item(CodingSchemeDesignator=codes.PRIVATE_SCHEME, CodingSchemeName=SOFTWARE_NAME)
            ],
        )
    )
    if identity.previous_key:
        series_uid, instance_uid = uids_of(Identity(identity.previous_key), series)
        previous = instance_reference(item(SOPClassUID=ComprehensiveSRStorage, SOPInstanceUID=instance_uid))
        sr.PredecessorDocumentsSequence = [_study_reference(sr, [_series_reference(series_uid, [previous])])]
    return sr


def _add_content(sr: Dataset, measured: Dataset | None, evaluated: Dataset) -> None:
    context = [
        code(codes.LANGUAGE, codes.ENGLISH, MODIFIES),
        code(codes.OBSERVER_TYPE, codes.DEVICE, CONTEXT),
        uid(codes.DEVICE_UID, DEVICE_UID, CONTEXT),
        text(codes.DEVICE_NAME, SOFTWARE_NAME, CONTEXT),
        code(codes.PROCEDURE_REPORTED, codes.CT_PROCEDURE, MODIFIES),
    ]
    if measured is not None:
        root = container(codes.MEASUREMENT_REPORT, [*context, measured, evaluated], "1500")
    else:  # OHIF fails on a measurement report without measurements, and shows any other as text.
        root = container(codes.ANALYSIS_REPORT, [*context, evaluated])
    del root.RelationshipType
    sr.update(root)
    declare_character_set(sr)


def _series_reference(series_uid: str, instances: list[Dataset]) -> Dataset:
    return item(SeriesInstanceUID=series_uid, ReferencedSOPSequence=instances)


def _study_reference(sr: Dataset, series: list[Dataset]) -> Dataset:
    return item(StudyInstanceUID=sr.StudyInstanceUID, ReferencedSeriesSequence=series)
