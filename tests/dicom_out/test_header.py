"""Headers as scanners and anonymisers leave them still give valid results, filed under the right patient."""

import pydicom
import pytest

from coronode.dicom_out.capture import build_captures
from coronode.dicom_out.header import item
from coronode.dicom_out.identity import Identity
from coronode.dicom_out.sr import build_refusal_sr
from coronode.pictures.canvas import Canvas
from tests import drawn_heart
from tests.dicom_out.studies import images, read_by_frame, study_of
from tests.peers import dciodvfy_errors

MATCHED_ON = ("PatientName", "PatientID", "AccessionNumber", "StudyInstanceUID", "StudyID")
MAY_BE_MISSING = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "ReferringPhysicianName"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "SeriesNumber", "SeriesDescription"),
    *("FrameOfReferenceUID", "SliceThickness", "SpecificCharacterSet"),
)
JAPANESE = "Yamada^Tarou=山田^太郎=やまだ^たろう"
HEADERS = {
    "missing": dict.fromkeys(MAY_BE_MISSING),
    "empty": dict.fromkeys(MAY_BE_MISSING, ""),
    "placeholders": {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyDate": "00000000"},
    "ISO 2022 IR 87": {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": JAPANESE},
    "Latin-1": {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë"},
    "Cyrillic description": {"SpecificCharacterSet": "ISO_IR 144", "SeriesDescription": "Сердце"},
    "de-identified": {"PatientIdentityRemoved": "YES"},
}
pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")


def all_results(study):
    header, page = study.scan.slices[0].header, Canvas.blank(64, 64).finish("summary")
    return [
        *study.write(),
        study.save(build_refusal_sr("The aorta holds no contrast.", header, Identity()), "refusal.dcm"),
        study.save(build_captures([page], study.analysis, study.scan, Identity())[0], "capture.dcm"),
    ]


@pytest.mark.parametrize("case", HEADERS)
def test_results_are_valid_and_keep_what_archives_match_on(case, tmp_path):
    sources = images(**HEADERS[case])

    for path in all_results(study_of(sources, tmp_path)):
        result = pydicom.dcmread(path)
        assert dciodvfy_errors(path) == []
        for keyword in MATCHED_ON:
            assert str(result[keyword].value) == str(sources[0].get(keyword, ""))


def test_images_without_a_study_or_series_uid_still_give_valid_results(tmp_path):
    sources = images()
    for source in sources:
        del source.StudyInstanceUID, source.SeriesInstanceUID

    paths = all_results(study_of(sources, tmp_path))

    assert [dciodvfy_errors(path) for path in paths] == [[]] * len(paths)
    assert len({pydicom.dcmread(path).StudyInstanceUID for path in paths}) == 1


def test_text_from_the_source_keeps_its_letters_at_any_depth(tmp_path):
    issuer = [item(LocalNamespaceEntityID="Больница")]
    sources = images(**HEADERS["Cyrillic description"], IssuerOfAccessionNumberSequence=issuer)

    sr = pydicom.dcmread(study_of(sources, tmp_path).write()[1])

    assert sr.IssuerOfAccessionNumberSequence[0].LocalNamespaceEntityID == "Больница"
    assert "Сердце" in [element.value for element in sr.iterall()]


def test_a_latin_name_needs_no_utf_8(tmp_path):
    results = all_results(study_of(images(PatientName="Müller^Zoë"), tmp_path))

    assert {pydicom.dcmread(path).SpecificCharacterSet for path in results} == {"ISO_IR 100"}


def test_an_accession_number_that_is_too_long_is_not_cut(tmp_path):
    with pytest.warns(UserWarning, match="exceeds the maximum length"):
        sources = images(AccessionNumber="A" * 20)

    with pytest.warns(UserWarning, match="exceeds the maximum length"):
        numbers = {pydicom.dcmread(path).AccessionNumber for path in all_results(study_of(sources, tmp_path))}
    assert numbers == {"A" * 20}


def test_repeated_positions_and_wavering_orientations(tmp_path):
    sources = images()
    for source in sources[::2]:
        source.ImageOrientationPatient = ["1", "0.000001", "0", "-0.000001", "1", "0"]
    repeated = images(
        **{key: sources[0].get(key) for key in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    )[30]
    repeated.SOPInstanceUID = repeated.file_meta.MediaStorageSOPInstanceUID = pydicom.uid.generate_uid()

    seg, sr = study_of([*sources, repeated], tmp_path).write()

    assert dciodvfy_errors(seg) == dciodvfy_errors(sr) == []
    voxels = sum(len(points) for _, _, points, _ in read_by_frame(seg))
    assert voxels == len(drawn_heart.analysis_on().arteries.labels.values)
