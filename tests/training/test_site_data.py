import shutil
from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
import pytest
from pydicom.sr.codedict import codes

from coronode.core.geometry import Grid, Volume
from coronode.core.refusal import Refusal
from coronode.core.segments import Segment, Structure
from coronode.series.writing import ct_datasets, write_datasets
from coronode.training.site.data import split_by_patient
from coronode.training.site.layouts import find_pairs
from coronode.training.site.reading import read_pair
from tests.training import data_sets
from tests.training.data_sets import sketch


def read_only_pair(folder):
    (pair,) = find_pairs([folder], for_testing=False)
    return read_pair(pair)


def write_seg(images, label, names, path, kind="BINARY"):
    """With highdicom, which the product does not use."""
    category, artery = codes.SCT.AnatomicalStructure, codes.SCT.CoronaryArtery
    segments = [
        highdicom.seg.SegmentDescription(n, name, category, artery, "MANUAL") for n, name in enumerate(names, 1)
    ]
    pixels = label.voxels.astype(np.uint8)
    if kind == "FRACTIONAL":
        pixels = np.stack([np.where(pixels == n + 1, 0.8, 0.1) for n in range(len(names))], axis=-1)
    identity = highdicom.UID(), 2, highdicom.UID(), 1
    highdicom.seg.Segmentation(images, pixels, kind, segments, *identity, "Other", "Tool", "1", "1").save_as(path)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_is_laid_on_its_series(tmp_path, kind):
    ct, label = sketch((1, 2, 3, 4))
    write_datasets(images := ct_datasets(ct), tmp_path / "study")
    write_datasets(ct_datasets(replace(ct, voxels=-ct.voxels)), tmp_path / "study")
    write_seg(images, label, ["LM", "pLAD", "Left ventricle", "Calcified plaque"], tmp_path / "seg", kind)
    read, truth = read_only_pair(tmp_path)
    assert np.array_equal(read.voxels, ct.voxels)
    assert np.array_equal(truth.lumen.dense().voxels, np.choose(label.voxels, [0, Segment.LM, Segment.P_LAD, 0, 0]))
    assert np.array_equal(truth.heart.voxels, (label.voxels == 3) * Structure.LV)
    assert truth.is_named


def test_of_two_phases_in_a_series_the_labelled_one_is_read(tmp_path):
    ct, label = sketch()
    diastole = ct_datasets(ct)
    shared = {key: diastole[0].get(key) for key in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    systole = ct_datasets(replace(ct, voxels=ct.voxels + 7), NominalPercentageOfCardiacPhase=40.0, **shared)
    for image in systole:
        image.SOPInstanceUID = highdicom.UID()
    write_datasets(diastole + systole, tmp_path)
    write_seg(systole, label, ["Segment_1"], tmp_path / "seg.dcm")
    read, truth = read_only_pair(tmp_path)
    assert np.array_equal(read.voxels, ct.voxels + 7)
    assert not truth.is_named


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("moved", "grids"), ("twice", "two labels"), ("cut", "damaged"), ("alone", "not in the folder")],
)
def test_a_bad_seg_is_refused(tmp_path, fault, cause):
    ct, label = sketch()
    images, seg = ct_datasets(ct), tmp_path / "seg.dcm"
    write_datasets([] if fault == "alone" else images, tmp_path)
    for image in images if fault == "moved" else ():
        image.ImagePositionPatient[0] += 0.3
    write_seg(images, label, ["Lumen"], seg)
    if fault == "twice":
        shutil.copy(seg, tmp_path / "revised.dcm")
    if fault == "cut":
        seg.write_bytes(seg.read_bytes()[:-40])
    with pytest.raises(Refusal, match=cause):
        read_only_pair(tmp_path)


@pytest.mark.parametrize(
    ("values", "names", "expected"),
    [
        ((255,), None, [19]),
        ((1, 5, 6, 11, 19), None, [1, 5, 6, 11, 19]),
        ((1, 2), {"background": 0, "LM": 1, "R-PDA": 2}, [4, 5]),
        ((1, 2), {"0": "background", "1": "pRCA", "2": "Left main coronary artery"}, [1, 5]),
        ((1, 2), {"background": 0, "LAD": 1, "RCA": 2}, [19]),
        ((1, 2), {"Left anterior descending": 1, "Circumflex": 2}, [19]),
    ],
)
def test_a_label_is_understood_by_its_values_or_its_names(tmp_path, values, names, expected):
    data_sets.nn_unet(tmp_path, "case", *sketch(values), names=names)
    _, truth = read_only_pair(tmp_path)
    assert np.unique(truth.lumen.values).tolist() == expected
    assert truth.is_named == (expected != [19])


def test_the_values_of_mm_whs_are_heart_structures(tmp_path):
    data_sets.nn_unet(tmp_path, "case", *sketch((205, 420, 500, 550, 600, 820, 850)))
    assert np.array_equal(read_only_pair(tmp_path)[1].heart.voxels, sketch(Structure)[1].voxels)


def test_a_label_in_another_axis_order_is_the_same_label(tmp_path):
    ct, label = sketch()
    affine = ct.grid.part((59, 0, 0), ct.grid.shape).affine[:, [2, 1, 0, 3]] * [1, 1, -1, 1]
    data_sets.image_cas(tmp_path, 1, ct, Volume(label.voxels[::-1].T, Grid(ct.grid.shape[::-1], affine)))
    assert np.array_equal(read_only_pair(tmp_path)[1].lumen.dense().voxels > 0, label.voxels)


def test_every_bad_pair_is_named_before_training(coronode, tmp_path):
    ct, label = sketch()
    data, out = tmp_path / "data", tmp_path / "model"
    labels = {
        "grids of image and label differ: the image has 15 x 13 x 60": replace(label, voxels=label.voxels[1:]),
        "from (-20.0, 10.0, -98.0)": replace(label, grid=label.grid.part((2, 0, 0), label.grid.shape)),
        "is empty": sketch(())[1],
        "unknown values: it holds 1, 7,": sketch((1, 7))[1],
        "unknown values: it holds 0.5,": replace(label, voxels=label.voxels / 2),
        " more, which is no mask": ct,
        "holds no arteries": sketch((205, 420))[1],
        "No heart was found": label,
        "has no label": label,
        "has no image": label,
        "cannot be read": label,
    }
    for number, bad in enumerate(labels.values()):
        data_sets.image_cas(data, number, ct, bad)
    (data / "8.label.nii.gz").unlink()
    (data / "9.img.nii.gz").unlink()
    (data / "10.img.nii.gz").write_bytes((data / "10.img.nii.gz").read_bytes()[:900])
    said = coronode("train", "lumen", "--data", data, "-o", out, status=3)
    problems = dict(line.split(": ", 1) for line in said.splitlines() if line.startswith("Bad pair"))
    for number, cause in enumerate(labels):
        assert cause in problems[f"Bad pair {data / str(number)}"]
    assert "Nothing was trained" in said
    assert not list(out.iterdir())


@pytest.mark.parametrize(
    ("names", "cause"), [({"lumen": 1}, "list of names lacks: 2"), ({"lumen": 1, "liver": 2}, "named 'liver'")]
)
def test_a_value_without_a_known_name_is_refused(tmp_path, names, cause):
    data_sets.nn_unet(tmp_path, "case", *sketch((1, 2)), names=names)
    with pytest.raises(Refusal, match=cause):
        read_only_pair(tmp_path)


def test_nn_unets_test_cases_are_for_evaluation_alone(tmp_path):
    data_sets.nn_unet(tmp_path, "seen", *sketch())
    data_sets.nn_unet(tmp_path, "unseen", *sketch(), part="Ts")
    for for_testing, expected in (False, "seen"), (True, "unseen"):
        assert [Path(pair.name).name for pair in find_pairs([tmp_path, tmp_path], for_testing)] == [expected]


def test_no_patient_is_on_both_sides_of_the_split(tmp_path):
    ct, label = sketch()
    for number in range(6):
        data_sets.image_cas(tmp_path / "files", number, ct, label)
        write_datasets(images := ct_datasets(ct, PatientID=f"P{number % 3}"), tmp_path / "dicom")
        write_seg(images, label, ["Lumen"], tmp_path / "dicom" / str(number))
    (tmp_path / "files/patients.csv").write_text("case,patient\n" + "".join(f"{n}, P{n % 3}\n" for n in range(6)))
    for folder in "files", "dicom":
        pairs = find_pairs([tmp_path / folder], for_testing=False)
        training, validation = split_by_patient(pairs, None)
        assert (len(training), len(validation)) == (4, 2)
        assert len({int(Path(pair.name).name) % 3 for pair in validation}) == 1
        with pytest.raises(Refusal, match="none to train on"):
            split_by_patient(pairs, 3)
    (tmp_path / "files/patients.csv").write_text("0.img.nii.gz,P0\n")
    with pytest.raises(Refusal, match="lists none of the cases"):
        find_pairs([tmp_path / "files"], for_testing=False)
