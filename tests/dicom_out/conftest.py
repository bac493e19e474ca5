import pytest

from tests.dicom_out.studies import images, study_of


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return study_of(images(), tmp_path_factory.mktemp("study"))
