"""Pictures as a Secondary Capture series, for viewers that show no SEG."""

from collections.abc import Sequence

from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from coronode.core.analysis import DISCLAIMER, Analysis
from coronode.dicom_out.header import Series, item, new_instance
from coronode.dicom_out.identity import Identity
from coronode.pictures.picture import Picture
from coronode.series.scan import Scan

PICTURES = Series("pictures", 3, "OT", "summary and reformats")


def build_captures(pictures: Sequence[Picture], analysis: Analysis, scan: Scan, identity: Identity) -> list[Dataset]:
    source = scan.slices[0].header
    captures = []
    for number, picture in enumerate(pictures, start=1):
        capture = new_instance(SecondaryCaptureImageStorage, PICTURES, source, identity, analysis.model, number)
        capture.update(_description(picture))
        capture.set_pixel_data(picture.pixels, "RGB", 8, generate_instance_uid=False)
        captures.append(capture)
    return captures


def _description(picture: Picture) -> Dataset:
    return item(
        ImageType=["DERIVED", "SECONDARY"],
        ConversionType="WSD",
        BodyPartExamined="HEART",
        PatientOrientation=None,
        BurnedInAnnotation="NO",  # that is, none that identifies the patient
        ImageComments=picture.name,
        DerivationDescription=DISCLAIMER,
    )
