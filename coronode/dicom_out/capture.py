"""Pictures as a Secondary Capture series, for viewers that show no SEG."""

from collections.abc import Sequence

from pydicom import Dataset

from coronode.core.analysis import Analysis
from coronode.dicom_out.identity import Identity
from coronode.pictures.picture import Picture
from coronode.series.scan import Scan


def build_captures(pictures: Sequence[Picture], analysis: Analysis, scan: Scan, identity: Identity) -> list[Dataset]:
    raise NotImplementedError
