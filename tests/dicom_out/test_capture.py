"""The Secondary Capture series."""

import subprocess

import numpy as np
from PIL import Image

from coronode.dicom_out.capture import build_captures
from coronode.dicom_out.identity import Identity
from coronode.pictures.pages import draw_pages
from tests.peers import dciodvfy_errors, program


def test_one_series_shows_the_pages_in_order(study):
    pages = draw_pages(study.analysis, study.scan.ct)

    captures = build_captures(pages, study.analysis, study.scan, Identity())

    assert len({capture.SeriesInstanceUID for capture in captures}) == 1
    assert len({capture.SOPInstanceUID for capture in captures}) == len(pages)
    assert [capture.InstanceNumber for capture in captures] == list(range(1, len(pages) + 1))
    for page, capture in zip(pages, captures, strict=True):
        path = study.save(capture, "capture.dcm")
        subprocess.run([program("dcm2pnm"), path, study.folder / "capture.ppm"], check=True)
        assert np.array_equal(np.asarray(Image.open(study.folder / "capture.ppm")), page.pixels)
        assert dciodvfy_errors(path) == []


def test_a_study_and_all_its_results_agree_on_patient_and_study(study):
    (capture,) = build_captures(draw_pages(study.analysis, study.scan.ct)[:1], study.analysis, study.scan, Identity())
    paths = [*(study.folder / "ct").iterdir(), *study.write(), study.save(capture, "capture.dcm")]

    result = subprocess.run([program("dcentvfy"), *paths], capture_output=True, text=True)

    assert result.returncode == 0
    assert "Error" not in result.stderr
