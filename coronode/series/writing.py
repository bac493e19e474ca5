"""A volume as a series of DICOM CT images, such as a scanner writes for a gated coronary angiogram."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from coronode.core.geometry import Volume

RESCALE_INTERCEPT_HU = -1024

GATED_ANGIOGRAM = {
    "SpecificCharacterSet": "ISO_IR 192",
    "SOPClassUID": CTImageStorage,
    "Modality": "CT",
    "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
    "PatientName": "Phantom^Generated",
    "PatientID": "PHANTOM",
    "PatientBirthDate": "19600101",
    "PatientSex": "O",
    "PatientPosition": "HFS",
    "StudyDate": "20250101",
    "StudyTime": "120000",
    "StudyID": "1",
    "AccessionNumber": "PHANTOM",
    "ReferringPhysicianName": "",
    "StudyDescription": "Coronary CT angiography",
    "SeriesNumber": 1,
    "SeriesDescription": "Coronary CTA",
    "BodyPartExamined": "HEART",
    "Manufacturer": "Generated",
    "PositionReferenceIndicator": "",
    "AcquisitionNumber": 1,
    "KVP": 100,
    "ContrastBolusAgent": "Iodine",
    "ScanOptions": "CARDIAC GATING",
    "NominalPercentageOfCardiacPhase": 75.0,
    "WindowCenter": 200,
    "WindowWidth": 800,
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 16,
    "BitsStored": 16,
    "HighBit": 15,
    "PixelRepresentation": 1,
    "RescaleIntercept": RESCALE_INTERCEPT_HU,
    "RescaleSlope": 1,
}


def ct_datasets(ct: Volume, **attributes: Any) -> list[Dataset]:
    """One image for each slice, in the volume's order and orientation, in a new study.

    `attributes` are DICOM keywords that replace the defaults; None leaves one out.
    """
    slice_mm, row_mm, column_mm = ct.grid.spacing
    directions = ct.grid.affine[:3, :3] / ct.grid.spacing
    shared = {
        **GATED_ANGIOGRAM,
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "Rows": ct.grid.shape[1],
        "Columns": ct.grid.shape[2],
        "PixelSpacing": _decimals([row_mm, column_mm]),
        "SliceThickness": _decimals([slice_mm])[0],
        "ImageOrientationPatient": _decimals([*directions[:, 2], *directions[:, 1]]),
        **attributes,
    }
    return [_image(ct, index, shared) for index in range(ct.grid.shape[0])]


def write_datasets(datasets: Iterable[Dataset], folder: Path) -> list[Path]:
    """Each file is named after its SOP Instance UID, so several series can share the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset in datasets:
        paths.append(folder / f"{dataset.SOPInstanceUID}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def _image(ct: Volume, index: int, shared: dict[str, Any]) -> Dataset:
    image = Dataset()
    image.InstanceNumber = index + 1
    image.SOPInstanceUID = generate_uid(entropy_srcs=[shared["SeriesInstanceUID"], f"/{index}"])
    image.ImagePositionPatient = _decimals(ct.grid.to_patient([index, 0, 0]))
    for keyword, value in shared.items():
        if value is not None:
            setattr(image, keyword, value)
    image.add_new("PixelData", "OW", (ct.voxels[index] - RESCALE_INTERCEPT_HU).astype("<i2").tobytes())
    image.file_meta = FileMetaDataset()
    image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return image


def _decimals(values: Iterable[float]) -> list[str]:
    """A decimal string holds 16 characters at most."""
    return [np.format_float_positional(round(value, 8) + 0.0, trim="-") for value in values]
