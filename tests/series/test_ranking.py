"""Which studies are taken, and which of their series."""

import subprocess
import sys

import pytest
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage, SegmentationStorage, generate_uid

from coronode.series.attributes import Attributes
from coronode.series.phases import PhaseKind, phase_of
from coronode.series.protocol import CardiacSign, age_years, cardiac_sign
from coronode.series.rules import Rules
from coronode.series.writing import write_datasets
from tests.series.studies import NO_PHASE, UNGATED, noise, ranked, series

WHOLE = noise(90)


def attributes(**values):
    dataset = Dataset()
    dataset.update(values)
    return Attributes(dataset)


def numbers(ranking):
    return [stack.attributes.integer("SeriesNumber") for stack in ranking.candidates]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    coronal = noise(90)
    coronal.grid.affine[:3] = coronal.grid.affine[[0, 2, 1]]
    bolus = [series(noise(1), 3, SeriesDescription="Monitoring", AcquisitionNumber=n)[0] for n in range(5)]
    for image in bolus:
        image.SeriesInstanceUID = bolus[0].SeriesInstanceUID
    folder = tmp_path_factory.mktemp("study")
    ranked(
        folder,
        series(noise(1), 1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        series(noise(30, step_mm=3), 2, SeriesDescription="CaScore 3.0"),
        bolus,
        series(WHOLE, 4, SeriesDescription="CorCTA 0.6 BestSyst 33 %", **NO_PHASE),
        series(WHOLE, 5, SeriesDescription="CorCTA 0.6 BestDiast 69 %", **NO_PHASE),
        series(WHOLE, 6),
        series(noise(90, pixel_mm=0.7), 7),
        series(coronal, 8),
        series(noise(40), 9),
        series(WHOLE, 10, SliceThickness=2),
        series(WHOLE, 11, ConvolutionKernel="LUNG"),
        series(WHOLE, 12, SeriesDescription="CaScore thin"),
        series(WHOLE, 13, **UNGATED),
        series(noise(3), 14, ImageType=["DERIVED", "SECONDARY", "MIP"]),
        series(noise(1), 15, SOPClassUID=SegmentationStorage),
    )
    return folder


def test_best_diastole_then_best_systole_and_a_reason_for_every_other_series(study):
    ranking = ranked(study)
    assert numbers(ranking)[:3] == [5, 4, 6]
    assert ranking.looks_whole
    assert {int(each.label.split()[1]): each.reason for each in ranking.passed_over} == {
        1: "it is a localizer",
        2: "its slices are 3 mm apart, and coronary arteries need 1.5 mm or less",
        3: "it is a single image",
        4: "another cardiac phase is preferred",
        6: "another cardiac phase is preferred",
        7: "its field of view is wider",
        8: "it is not axial",
        9: "it covers less of the heart",
        10: "its slices are thicker",
        11: "it has a lung or bone kernel",
        12: "it is described as a scan without arterial contrast",
        13: "it shows no sign of ECG gating or a cardiac protocol",
        14: "it is a projection or a curved reformat",
        15: "it is not CT but Segmentation",
    }
    assert len(ranking.passed_over) == 14


@pytest.mark.parametrize(
    ("rules", "first"),
    [
        (Rules(prefer_descriptions=("nothing", "bestsyst")), 4),
        (Rules(exclude_descriptions=("CORCTA",)), 6),
        (Rules(preferred_phase_percent=40), 4),
    ],
)
def test_site_rules_override_the_ranking(study, rules, first):
    assert numbers(ranked(study, rules=rules))[0] == first


@pytest.mark.parametrize(
    ("header", "reason", "override"),
    [
        (UNGATED, "no sign of ECG gating", Rules(require_cardiac=False)),
        (UNGATED, "no sign of ECG gating", Rules(cardiac_descriptions=("ct CHEST",))),
        ({"PatientAge": "017Y"}, "under 18", Rules(min_age_years=16)),
    ],
)
def test_children_and_other_protocols_are_skipped_unless_the_site_says_otherwise(tmp_path, header, reason, override):
    ranking = ranked(tmp_path, series(**header))
    assert reason in ranking.skip_reason
    assert not ranking.candidates
    assert ranking.refusal is None
    assert ranked(tmp_path, rules=override).candidates


def test_an_excluded_study_is_skipped_not_refused(tmp_path):
    ranking = ranked(tmp_path, series(StudyDescription="TAVI planning"), rules=Rules(exclude_descriptions=("tavi",)))
    assert "exclude" in ranking.skip_reason


def test_a_cardiac_study_with_only_thick_slices_is_refused_without_its_free_text(tmp_path):
    ranking = ranked(tmp_path, series(noise(step_mm=2.5), SeriesDescription="Mr Smith"))
    assert ranking.skip_reason is None
    assert ranking.refusal == (
        "Series 1 at 75% cannot be analysed: its slices are 2.5 mm apart, and coronary arteries need 1.5 mm or less."
    )
    assert ranking.reference.AccessionNumber == "PHANTOM"


def test_slices_of_exactly_the_limit_are_taken(tmp_path):
    assert ranked(tmp_path, series(noise(step_mm=1.5))).candidates


def test_of_two_studies_the_newer_is_taken_and_the_older_is_no_fallback(tmp_path):
    ranking = ranked(
        tmp_path, series(number=2), series(number=1, StudyInstanceUID=generate_uid(), StudyDate="20260101")
    )
    assert numbers(ranking) == [1]
    assert ranking.passed_over[0].reason == "it is part of another study"


def test_a_transfer_that_stops_part_way_does_not_look_whole_and_the_rest_changes_the_fingerprint(tmp_path):
    images = series(WHOLE)
    start, holed, whole = (ranked(tmp_path, part) for part in (images[:50], images[51:], images[50:51]))
    assert [each.looks_whole for each in (start, holed, whole)] == [False, False, True]
    assert len({each.fingerprint for each in (start, holed, whole)}) == 3


def test_copies_scouts_and_our_own_results_leave_the_fingerprint_alone(tmp_path):
    images = series()
    before = ranked(tmp_path, images)
    write_datasets(images[:9], tmp_path / "again")
    results = series(noise(1), 2, SOPClassUID=SegmentationStorage)
    after = ranked(tmp_path, results, series(noise(1), 3, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    assert after.fingerprint == before.fingerprint
    assert ranked(tmp_path / "results", results).skip_reason == "There are no CT images."


def test_a_label_is_one_printable_line(tmp_path):
    (stack,) = ranked(tmp_path, series(SeriesDescription="Cœur\x07\n[red]")).candidates
    assert stack.label == 'series 1 "Cœur [red]" at 75%'


@pytest.mark.parametrize(
    ("description", "label", "window"),
    [
        ("DS_CorCTA 0.75 Bv40 3 BestDiast 72 %", "72%", PhaseKind.DIASTOLE),
        ("CCTA 45.0%", "45%", PhaseKind.SYSTOLE),
        ("CorCTA 0.6 0 - 90 %", None, PhaseKind.UNKNOWN),
        ("SSF 0.625 ASiR-V 50%", None, PhaseKind.UNKNOWN),
        ("75% AR40%", "75%", PhaseKind.DIASTOLE),
        ("CorCTA 300 ms", "300 ms", PhaseKind.SYSTOLE),
        ("CorCTA -250ms", "-250 ms", PhaseKind.DIASTOLE),
        ("Function 10%", "10%", PhaseKind.MOVING),
        ("CorCTA 72,5%", "72.5%", PhaseKind.DIASTOLE),
        ("CorCTA 0,6 72,5 %", "72.5%", PhaseKind.DIASTOLE),
        ("CCTA 0.625 - 75%", "75%", PhaseKind.DIASTOLE),
        ("CCTA 0,5 - 75%", "75%", PhaseKind.DIASTOLE),
        ("CorCTA Bv40 3 - 75 %", "75%", PhaseKind.DIASTOLE),
        ("CorCTA Bv40-75%", "75%", PhaseKind.DIASTOLE),
        ("CTA AV50% 75%", "75%", PhaseKind.DIASTOLE),
        ("CTA 50% ASiR, 40%", "40%", PhaseKind.SYSTOLE),
        ("CTA 30%-80%", None, PhaseKind.UNKNOWN),
        ("Systole", "systole", PhaseKind.SYSTOLE),
    ],
)
def test_the_phase_in_a_description(description, label, window):
    phase = phase_of(attributes(SeriesDescription=description))
    assert (phase.label, phase.window) == (label, window)


@pytest.mark.parametrize(
    ("header", "sign"),
    [
        ({"ScanOptions": ["XOP", "TP75PC0967"]}, CardiacSign.GATED),
        ({"CardiacSynchronizationTechnique": "PROSPECTIVE"}, CardiacSign.GATED),
        ({"HeartRate": 58}, CardiacSign.GATED),
        ({"StudyDescription": "CT Herz mit KM"}, CardiacSign.PROTOCOL),
        ({"ProtocolName": "DS_CorAdSeq"}, CardiacSign.PROTOCOL),
        ({"BodyPartExamined": "CORONARYARTERY"}, CardiacSign.PROTOCOL),
        ({"StudyDescription": "Koronar-CT", "SeriesDescription": "KM 0.6"}, CardiacSign.PROTOCOL),
        ({"StudyDescription": "TC coronarie"}, CardiacSign.PROTOCOL),
        ({"StudyDescription": "CCTA, heart failure", "BodyPartExamined": "ABDOMEN"}, CardiacSign.PROTOCOL),
        ({"StudyDescription": "CT heart and abdomen", "SeriesDescription": "Heart 0.6"}, CardiacSign.PROTOCOL),
        ({"StudyDescription": "CT heart and abdomen", "SeriesDescription": "Abdomen 1.0"}, CardiacSign.NONE),
        ({"SeriesDescription": "Abdomen 3.0 coronar"}, CardiacSign.NONE),
        ({"SeriesDescription": "Thorax CT koronar 2mm"}, CardiacSign.NONE),
        ({"StudyDescription": "CT head post cardiac arrest"}, CardiacSign.NONE),
        ({"StudyDescription": "CT PE, heart failure"}, CardiacSign.NONE),
        ({"StudyDescription": "CT chest s/p heart transplant"}, CardiacSign.NONE),
        ({"StudyDescription": "CT chest, cardiomegaly"}, CardiacSign.NONE),
        ({"StudyDescription": "Scanner thoracique, insuffisance cardiaque"}, CardiacSign.NONE),
        ({"StudyDescription": "CT brain", "RequestedProcedureDescription": "Cardiac embolus?"}, CardiacSign.NONE),
        ({"SeriesDescription": "4D lung, resp gated"}, CardiacSign.NONE),
        ({"SeriesDescription": "Thorax coronal 1mm COR"}, CardiacSign.NONE),
        ({"SeriesDescription": "CTPA non-ECG-gated", "StudyDescription": "Trauma, ungated"}, CardiacSign.NONE),
        ({"StudyDescription": "Chest, coronavirus", "CardiacSynchronizationTechnique": "NONE"}, CardiacSign.NONE),
        ({"SeriesDescription": "PE ASiR 40%", "HeartRate": 0, "NominalPercentageOfCardiacPhase": 0}, CardiacSign.NONE),
    ],
)
def test_signs_of_a_cardiac_scan(header, sign):
    assert cardiac_sign(attributes(**header), Rules()) is sign


@pytest.mark.parametrize(
    ("header", "years"),
    [
        ({"PatientAge": "018M"}, 1.5),
        ({"PatientBirthDate": "20070615", "StudyDate": "20250614"}, 17),
        ({"PatientBirthDate": "20070615", "StudyDate": "20250615"}, 18),
        ({"PatientAge": "000Y", "PatientBirthDate": "20250615", "StudyDate": "20250615"}, None),
        ({"PatientBirthDate": "", "StudyDate": "20250615"}, None),
    ],
)
def test_age(header, years):
    assert age_years(attributes(**header)) == years


def test_ranking_imports_no_torch():
    code = "import sys, coronode.files.inputs, coronode.series.loading; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "header",
    [
        {"SeriesDescription": "Abdomen 3.0 coronar"},
        {"StudyDescription": "CT head post cardiac arrest"},
        {"StudyDescription": "CT PE, heart failure"},
    ],
)
def test_one_stray_word_makes_no_study_cardiac(tmp_path, header):
    assert "no sign of ECG gating" in ranked(tmp_path, series(**UNGATED | header)).skip_reason


def test_slices_under_another_class_or_each_in_its_own_series_get_their_own_reason(tmp_path):
    captured = series(SOPClassUID=SecondaryCaptureImageStorage)
    assert "stored as Secondary Capture Image" in ranked(tmp_path / "class", captured).skip_reason
    for image in (scattered := series()):
        image.SeriesInstanceUID = generate_uid()
    assert "Each of 36 images is in a series by itself" in ranked(tmp_path / "uids", scattered).refusal
