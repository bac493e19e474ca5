"""Small DICOM studies, built as scanners and archives save them."""

from copy import deepcopy
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import EnhancedCTImageStorage, generate_uid

from coronode.core.geometry import Grid, Volume
from coronode.series.headers import find_files, read_headers
from coronode.series.loading import load_scan
from coronode.series.ranking import rank
from coronode.series.rules import Rules
from coronode.series.writing import ct_datasets, write_datasets

STUDY = {"StudyInstanceUID": generate_uid(), "FrameOfReferenceUID": generate_uid()}
NO_PHASE = {"NominalPercentageOfCardiacPhase": None}
UNGATED = {
    **NO_PHASE,
    "ScanOptions": "HELICAL MODE",
    "StudyDescription": "CT chest",
    "SeriesDescription": "Chest 1.0",
    "BodyPartExamined": "CHEST",
}


def noise(slices=36, step_mm=1.0, pixel_mm=0.4, seed=0):
    voxels = np.random.default_rng(seed).integers(-1024, 3072, (slices, 6, 8), dtype=np.int16)
    return Volume(voxels, Grid.axial(voxels.shape, (step_mm, pixel_mm, 1.25 * pixel_mm), (-31.5, 12.25, -140.0)))


def series(volume=None, number=1, **attributes):
    return ct_datasets(volume or noise(), **{**STUDY, "SeriesNumber": number, **attributes})


def under_one_uid(*parts):
    """Several sets of images as one series, numbered through."""
    images = [image for part in parts for image in part]
    for number, image in enumerate(images, start=1):
        image.SeriesInstanceUID, image.InstanceNumber = images[0].SeriesInstanceUID, number
    return images


def ranked(folder: Path, *parts, rules=None):
    write_datasets([image for part in parts for image in part], folder)
    return rank(read_headers(find_files(folder)), rules or Rules())


def loaded(folder, *parts):
    ranking = ranked(folder, *parts)
    ranking.require_candidates()
    return load_scan(ranking.candidates[0])


def assert_same(volume, expected):
    np.testing.assert_array_equal(volume.voxels, expected.voxels)
    np.testing.assert_allclose(volume.grid.affine, expected.grid.affine, atol=1e-4)


def _group(source, *keywords, **values):
    item = Dataset()
    item.update({keyword: source.get(keyword) for keyword in keywords} | values)
    return [item]


def enhanced(images):
    """The images as the frames of one Enhanced CT object, with nothing of theirs left at the top."""
    whole = deepcopy(images[0])
    whole.SOPClassUID = whole.file_meta.MediaStorageSOPClassUID = EnhancedCTImageStorage
    whole.NumberOfFrames = len(images)
    whole.PixelData = b"".join(image.PixelData for image in images)
    whole.SharedFunctionalGroupsSequence = _group(
        whole,
        PixelMeasuresSequence=_group(whole, "PixelSpacing", "SliceThickness"),
        PlaneOrientationSequence=_group(whole, "ImageOrientationPatient"),
    )
    whole.PerFrameFunctionalGroupsSequence = [
        _group(
            image,
            PlanePositionSequence=_group(image, "ImagePositionPatient"),
            PixelValueTransformationSequence=_group(image, "RescaleSlope", "RescaleIntercept"),
            CardiacSynchronizationSequence=_group(image, "NominalPercentageOfCardiacPhase"),
        )[0]
        for image in images
    ]
    for groups in (*whole.SharedFunctionalGroupsSequence, whole.PerFrameFunctionalGroupsSequence[0]):
        for element in (element for group in groups for element in group[0]):
            del whole[element.tag]
    return [whole]
