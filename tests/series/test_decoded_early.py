"""What was decoded early is used as it would have been decoded late, or not at all."""

from contextlib import closing

import pytest
from pydicom.uid import RLELossless

from coronode.core.refusal import Refusal
from coronode.series import decoded_early
from coronode.series.decoded_early import DECODED_EARLY
from coronode.series.decoder import Decoder
from coronode.series.writing import write_datasets
from tests import peers
from tests.series.studies import assert_same, loaded, noise, series


@pytest.fixture
def images():
    images = series()
    for image in images:
        image.compress(RLELossless, generate_instance_uid=False)
    yield images
    DECODED_EARLY.clear()


def decode_early(paths):
    with closing(Decoder()) as decoder:
        for path in paths:
            DECODED_EARLY.add(path, decoder)


def test_the_scan_is_the_same_and_is_not_decoded_again_or_kept(tmp_path, images, monkeypatch):
    decode_early(write_datasets(images, tmp_path))
    monkeypatch.setattr("sys.executable", peers.program("false"))
    assert_same(loaded(tmp_path).ct, noise())
    with pytest.raises(ChildProcessError):
        loaded(tmp_path)


def test_an_image_that_was_sent_again_with_other_values_is_decoded_again(tmp_path, images):
    paths = write_datasets(images, tmp_path)
    decode_early(paths)
    images[5].RescaleIntercept = float(images[5].RescaleIntercept) + 1
    images[5].save_as(again := tmp_path / "again", enforce_file_format=True)
    again.replace(paths[5])
    expected = noise()
    expected.voxels[5] += 1
    assert_same(loaded(tmp_path).ct, expected)


def test_bad_files_stop_no_others_and_are_refused_when_they_are_needed(tmp_path, images, monkeypatch):
    paths = write_datasets(images, tmp_path)
    whole = paths[3].read_bytes()
    paths[3].write_bytes(whole[:-60])
    (tmp_path / "notes.txt").write_text("no image")
    decode_early([tmp_path / "gone", tmp_path / "notes.txt", *paths])
    with pytest.raises(Refusal, match=f"{paths[3].name} cannot be read"):
        loaded(tmp_path)
    paths[3].write_bytes(whole)
    decode_early([paths[3]])
    monkeypatch.setattr("sys.executable", peers.program("false"))
    assert_same(loaded(tmp_path).ct, noise())


def test_it_stops_at_its_limit_and_the_rest_is_decoded_late(tmp_path, images, monkeypatch):
    monkeypatch.setattr(decoded_early, "MAX_BYTES", 10 * noise().voxels[0].nbytes)
    decode_early(paths := write_datasets(images, tmp_path))
    late, fill = [], Decoder.fill
    monkeypatch.setattr(Decoder, "fill", lambda self, slots: (late.append(slots[0][0].file.path), fill(self, slots)))
    assert_same(loaded(tmp_path).ct, noise())
    assert sorted(late) == sorted(paths[10:])
