"""Segmentations on the source slices."""

from pydicom import Dataset

from coronode.core.analysis import Analysis
from coronode.core.seg_form import SegForm
from coronode.dicom_out.identity import Identity
from coronode.series.scan import Scan


def build_seg(analysis: Analysis, scan: Scan, identity: Identity, form: SegForm = SegForm.BINARY) -> Dataset | None:
    raise NotImplementedError


def build_chambers_seg(
    analysis: Analysis, scan: Scan, identity: Identity, form: SegForm = SegForm.BINARY
) -> Dataset | None:
    raise NotImplementedError
