"""Every accepted transfer syntax gives back the exact values, signed ones too. Other programs do the encoding."""

import subprocess
import zlib
from pathlib import Path

import numpy as np
import openjpeg
import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from coronode.core.analysis import Concern
from coronode.core.geometry import Grid, Volume
from coronode.core.refusal import Refusal
from coronode.series import decoding
from coronode.series.headers import read_headers
from coronode.series.syntaxes import TRANSFER_SYNTAXES
from coronode.series.writing import write_datasets
from tests import peers
from tests.series.studies import assert_same, enhanced, loaded, noise, ranked, series

ENCODERS = {
    uid.ExplicitVRLittleEndian: ("dcmconv", "+te"),
    uid.ImplicitVRLittleEndian: ("dcmconv", "+ti"),
    uid.DeflatedExplicitVRLittleEndian: ("dcmconv", "+td"),
    uid.ExplicitVRBigEndian: ("dcmconv", "+tb"),
    uid.RLELossless: ("dcmcrle",),
    uid.JPEGLosslessSV1: ("dcmcjpeg", "+e1"),
    uid.JPEGLossless: ("dcmcjpeg", "+el"),
    uid.JPEGLSLossless: ("dcmcjpls",),
}
JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000)
HIGH_THROUGHPUT = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
SIGNED = pytest.mark.parametrize("is_signed", [True, False], ids=["signed 16-bit", "unsigned 12-bit"])


def pattern():
    """`htj2k/` holds this image as int16, and plus 1024 as uint16, encoded without loss by OpenJPH."""
    rows, columns = np.indices((32, 40))
    return ((rows * 131 + columns * columns * 7) % 4096 - 1024).astype(np.int16)


def stored_as(is_signed, is_varied=True, bits=16):
    voxels = np.stack([np.roll(pattern(), index * is_varied, axis=1) for index in range(24)])
    volume = Volume(voxels, Grid.axial(voxels.shape, (1.4, 0.4, 0.4), (0, 0, 0)))
    images = series(volume)
    for image, hu in zip(images, voxels, strict=True):
        if is_signed:
            image.update({"RescaleIntercept": 0, "BitsStored": bits, "HighBit": bits - 1, "PixelData": hu.tobytes()})
        else:
            image.update({"BitsStored": 12, "HighBit": 11, "PixelRepresentation": 0})
    return volume, images


def convert(paths, program, *options):
    for path in paths:
        subprocess.run([peers.program(program), *options, path, path], check=True)


def encapsulated(images, syntax, frames):
    for image, frame in zip(images, frames, strict=True):
        image.file_meta.TransferSyntaxUID = syntax
        image.add_new("PixelData", "OB", encapsulate([frame]))
    return images


def test_every_accepted_syntax_is_tested_here():
    assert {*ENCODERS, *JPEG_2000, *HIGH_THROUGHPUT, uid.JPEGLSNearLossless} == set(TRANSFER_SYNTAXES)


@SIGNED
@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_enhanced_ct_encoded_by_dcmtk(tmp_path, syntax, is_signed):
    volume, images = stored_as(is_signed)
    paths = write_datasets(enhanced(images[::-1]), tmp_path)
    convert(paths, *ENCODERS[syntax])
    assert dcmread(paths[0]).file_meta.TransferSyntaxUID == syntax
    scan = loaded(tmp_path)
    assert_same(scan.ct, volume)
    assert not scan.notes


def test_a_series_whose_slices_each_have_another_syntax_decoded_by_several_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "most_decoders", lambda: 3)
    monkeypatch.setattr(decoding, "MIN_PIXELS_PER_DECODER", 1)
    volume, images = stored_as(is_signed=True, bits=13)
    for path, encoder in zip(write_datasets(images, tmp_path), ENCODERS.values(), strict=False):
        convert([path], *encoder)
    assert_same(loaded(tmp_path).ct, volume)


@pytest.mark.parametrize(
    ("syntax", "is_signed", "is_codestream_signed"),
    [(uid.JPEG2000Lossless, True, True), (uid.JPEG2000, False, False), (uid.JPEG2000Lossless, True, False)],
    ids=["signed", "unsigned", "signed values in an unsigned codestream"],
)
def test_jpeg_2000(tmp_path, syntax, is_signed, is_codestream_signed):
    volume, images = stored_as(is_signed, bits=13)
    stored = [image.pixel_array if is_codestream_signed else image.pixel_array.view("u2") & 0x1FFF for image in images]
    frames = [openjpeg.encode(each, bits_stored=images[0].BitsStored, use_mct=False) for each in stored]
    assert_same(loaded(tmp_path, encapsulated(images, syntax, frames)).ct, volume)


@pytest.mark.parametrize(("syntax", "is_signed"), list(zip(HIGH_THROUGHPUT, (True, False, True), strict=True)))
def test_high_throughput_jpeg_2000(tmp_path, syntax, is_signed):
    volume, images = stored_as(is_signed, is_varied=False)
    frame = (Path(__file__).parent / "htj2k" / ("signed.j2c" if is_signed else "unsigned.j2c")).read_bytes()
    assert_same(loaded(tmp_path, encapsulated(images, syntax, [frame] * len(images))).ct, volume)


def test_near_lossless_jpeg_ls_is_accepted_with_a_note(tmp_path):
    volume, images = stored_as(is_signed=False)
    for image in images:
        image.compress(uid.JPEGLSNearLossless, jls_error=2)
    scan = loaded(tmp_path, images)
    assert abs(scan.ct.voxels - volume.voxels).max() <= 2
    assert [note.concern for note in scan.notes] == [Concern.LOSSY_COMPRESSION]


def test_the_lossy_flag_of_a_decompressed_image_is_carried(tmp_path):
    notes = loaded(tmp_path, series(LossyImageCompression="01")).notes
    assert [note.concern for note in notes] == [Concern.LOSSY_COMPRESSION]


def test_slope_padding_and_unused_bits(tmp_path):
    images = series(RescaleSlope=0.5, RescaleIntercept=-1000, BitsStored=12, HighBit=11, PixelRepresentation=0)
    for image in images:
        image.PixelData = np.tile(np.array([0, 2000, 0x8000 + 2600, 4095], "<u2"), 12).tobytes()
        image.add_new("PixelPaddingValue", "US", 4095)
    assert loaded(tmp_path, images).ct.voxels[7, 0, :4].tolist() == [-1000, 0, 300, -1024]


@pytest.mark.parametrize("syntax", [*ENCODERS, uid.JPEG2000Lossless], ids=lambda syntax: syntax.keyword)
def test_pixels_that_are_cut_short_are_refused_by_name(tmp_path, syntax):
    _, images = stored_as(is_signed=True)
    if syntax not in ENCODERS:
        images[11].compress(syntax)
    path = write_datasets(images, tmp_path)[11]
    if syntax in ENCODERS:
        convert([path], *ENCODERS[syntax])
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(Refusal, match=f"{path.name} cannot be read"):
        loaded(tmp_path)


def test_a_decoder_that_cannot_run_does_not_blame_the_file(tmp_path, monkeypatch):
    convert(write_datasets(series(), tmp_path)[:1], "dcmcrle")
    monkeypatch.setattr("sys.executable", peers.program("false"))
    with pytest.raises(ChildProcessError):
        loaded(tmp_path)


def test_frames_in_several_fragments_without_an_offset_table(tmp_path):
    volume, images = stored_as(is_signed=True)
    convert(write_datasets(enhanced(images), tmp_path), "dcmcjpeg", "+e1", "+fs", "1", "-ot")
    assert_same(loaded(tmp_path).ct, volume)


def test_a_codestream_far_larger_than_its_header_says_is_refused(tmp_path):
    _, images = stored_as(is_signed=True)
    frame = bytearray(openjpeg.encode(pattern(), bits_stored=16, use_mct=False))
    frame[8:16] = frame[24:32] = (30_000).to_bytes(4) * 2  # the size of the image, and of its one tile
    encapsulated(images[:1], uid.JPEG2000Lossless, [bytes(frame)])
    with pytest.raises(Refusal, match="cannot be read"):
        loaded(tmp_path, images)


def test_a_deflated_file_is_inflated_no_further_than_its_pixels(tmp_path):
    path = write_datasets(series(), tmp_path)[0]
    convert([path], "dcmconv", "+td")
    start, data = read_headers([path])[0].dataset_at, path.read_bytes()
    deflater = zlib.compressobj(1, wbits=-15)
    body = deflater.compress(zlib.decompress(data[start:], -15) + bytes(2**22)) + deflater.flush(zlib.Z_FULL_FLUSH)
    path.write_bytes(data[:start] + body + b"\xff" * 64)  # Inflating to the end would fail.
    assert_same(loaded(tmp_path).ct, noise())


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ({"Rows": 60_000}, "2048 a side"),
        ({"Rows": 2048, "Columns": 2048}, "over the limit"),
        ({"BitsAllocated": 8}, "16-bit"),
    ],
)
def test_limits_are_enforced_from_the_headers(tmp_path, claim, reason):
    assert reason in ranked(tmp_path, series(noise(260), **claim)).refusal


def test_a_far_slice_cannot_make_a_huge_grid(tmp_path):
    images = series()
    images[-1].ImagePositionPatient[2] = 1e9
    assert "over the limit" in ranked(tmp_path, images).refusal


def test_an_unsupported_syntax_is_named(tmp_path):
    images = encapsulated(series(), uid.JPEGExtended12Bit, [b"\xff\xd8"] * 36)
    assert "JPEG Extended" in ranked(tmp_path, images).refusal
