"""Decodes the frames of one file to Hounsfield units.

Run as a module, it decodes the jobs that its parent writes to it: see `coronode.series.decoder`.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.uid import UID

from coronode.series.inflating import inflated
from coronode.series.syntaxes import DECODERS

AIR_HU = -1024
EXIT_UNDECODABLE = 3
DECODER_MEMORY_BYTES = 1024**3  # A compressed frame states its own size, whatever its header says.
DECODER_CPU_S = 1800  # Damaged data may set a decoder spinning, with no job to time it out.


class Wanted(NamedTuple):
    frame_index: int
    slope: float
    intercept_hu: float


@dataclass(frozen=True)
class Job:
    path: Path
    syntax: UID
    dataset_at: int
    pixels_at: int
    frame_count: int
    layout: dict[str, Any]  # of one frame, as pydicom's decoding options
    padding: int | None  # the stored value of pixels outside the field of view
    wanted: list[Wanted]  # in the file's order


def decode(job: Job) -> Iterator[NDArray[np.int16]]:
    decoder = get_decoder(job.syntax)
    with job.path.open("rb") as file:
        frames = _compressed_frames(file, job) if job.syntax.is_encapsulated else _native_frames(file, job)
        for wanted, frame in zip(job.wanted, frames, strict=True):
            stored, _ = decoder.as_array(frame, decoding_plugin=DECODERS[job.syntax], **job.layout)
            hu = stored * np.float32(wanted.slope)
            hu += wanted.intercept_hu
            if job.padding:
                hu[stored == job.padding] = AIR_HU
            yield to_int16(hu)


def to_int16(hu: NDArray[np.float32]) -> NDArray[np.int16]:
    """Overwrites `hu`. Values below air mark the outside of the field of view, and become air."""
    return np.rint(hu, out=hu).clip(AIR_HU, np.iinfo(np.int16).max, out=hu).astype(np.int16)


def _native_frames(file: BinaryIO, job: Job) -> Iterator[bytes]:
    frame_bytes = 2 * job.layout["rows"] * job.layout["columns"]
    if job.syntax.is_deflated:
        file.seek(job.dataset_at)
        file = inflated(file, job.pixels_at + job.frame_count * frame_bytes)
    for wanted in job.wanted:
        file.seek(job.pixels_at + wanted.frame_index * frame_bytes)
        yield file.read(frame_bytes)


def _compressed_frames(file: BinaryIO, job: Job) -> Iterator[bytes]:
    """In one pass: without an offset table, each look-up of a frame would walk the whole file."""
    file.seek(job.pixels_at)
    indices = {wanted.frame_index for wanted in job.wanted}
    frames = islice(generate_frames(file, number_of_frames=job.frame_count), max(indices) + 1)
    return (encapsulate([frame]) for index, frame in enumerate(frames) if index in indices)


def _serve_parent() -> None:
    if sys.platform == "linux":
        import resource

        for kind, limit in (resource.RLIMIT_DATA, DECODER_MEMORY_BYTES), (resource.RLIMIT_CPU, DECODER_CPU_S):
            with suppress(ValueError):  # The limit is lower already.
                resource.setrlimit(kind, (limit, limit))
    while cast(BufferedReader, sys.stdin.buffer).peek():
        job = pickle.load(sys.stdin.buffer)
        try:
            for hu in decode(job):
                sys.stdout.buffer.write(hu.data)
                sys.stdout.buffer.flush()
        except Exception:  # The decoders have no one error for damaged data.
            sys.exit(EXIT_UNDECODABLE)


if __name__ == "__main__":
    _serve_parent()
