"""The structured report."""

from pydicom import Dataset

from coronode.core.analysis import Analysis
from coronode.core.seg_form import SegForm
from coronode.dicom_out.identity import Identity
from coronode.series.scan import Scan


def build_sr(
    analysis: Analysis, scan: Scan, identity: Identity, seg: Dataset | None, form: SegForm = SegForm.BINARY
) -> Dataset:
    raise NotImplementedError


def build_refusal_sr(reason: str, header: Dataset, identity: Identity, form: SegForm = SegForm.BINARY) -> Dataset:
    raise NotImplementedError
