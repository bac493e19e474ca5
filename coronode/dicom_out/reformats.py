"""For each main vessel, a series of curved reformats in Hounsfield units. Scrolling through it turns the vessel."""

import numpy as np
from highdicom.sr import CodedConcept
from pydicom import Dataset

from coronode.core.analysis import Analysis
from coronode.dicom_out import codes
from coronode.dicom_out.capture import capture
from coronode.dicom_out.header import Series, header_arguments
from coronode.dicom_out.identity import Identity
from coronode.dicom_out.source import item
from coronode.pictures.courses import MAIN_VESSELS, courses_of
from coronode.pictures.reformat import OUTSIDE_HU, rotating
from coronode.pictures.window import DisplayWindow
from coronode.series.scan import Scan

SERIES = {
    vessel: Series(f"reformats {vessel}", number, f"{vessel} curved reformats")
    for number, vessel in enumerate(MAIN_VESSELS, start=5)
}
ANGLES_DEGREES = range(0, 180, 10)  # The other half turn would only mirror these.
PIXEL_MM = 0.3


def build_reformats(analysis: Analysis, scan: Scan, identity: Identity) -> list[Dataset]:
    """Secondary Capture, since a CT image must lie in a plane, and viewers would take it for one."""
    courses = [course for course in courses_of(analysis.arteries) if course.vessel in SERIES]
    if not courses:
        return []
    window = DisplayWindow.for_arteries(analysis.arteries.centerlines, scan.ct)
    display = item(
        Modality="CT",  # without which viewers do not call the values HU
        RescaleIntercept=OUTSIDE_HU,
        RescaleSlope=1,
        RescaleType="HU",
        WindowCenter=window.level_hu,
        WindowWidth=window.width_hu,
        DerivationCodeSequence=[CodedConcept.from_code(codes.CURVED_REFORMAT)],
    )
    images = []
    for course in courses:
        turns = zip(ANGLES_DEGREES, rotating(course.points, scan.ct, ANGLES_DEGREES, PIXEL_MM), strict=True)
        for number, (degrees, hu) in enumerate(turns, start=1):
            pixels = np.rint(hu - OUTSIDE_HU).clip(min=0).astype(np.uint16)
            header = header_arguments(SERIES[course.vessel], identity, analysis.model, number)
            comment = f"{course.vessel}, {degrees} degrees"
            images.append(capture(pixels, comment, scan, pixel_spacing=(PIXEL_MM, PIXEL_MM), **header))
            images[-1].update(display)
    return images
