"""Decodes the frames of one file to Hounsfield units.

Run as a module, it decodes the jobs that its parent writes to it: see `coronode.series.decoding`.
"""

import pickle
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom.pixels.decoders.base import get_decoder
from pydicom.uid import UID

from coronode.series.inflating import inflated
from coronode.series.syntaxes import DECODERS

AIR_HU = -1024
DECODER_MEMORY_BYTES = 1024**3  # A compressed frame states its own size, whatever its header says.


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
    layout: dict[str, Any]  # pydicom's decoding options
    padding: int | None  # the stored value of pixels outside the field of view
    wanted: list[Wanted]  # in the file's order


def decode(job: Job) -> Iterator[NDArray[np.int16]]:
    with job.path.open("rb") as file:
        stream: BinaryIO = file
        if job.syntax.is_deflated:
            file.seek(job.dataset_at)
            frame_bytes = 2 * job.layout["rows"] * job.layout["columns"]
            stream = inflated(file, job.pixels_at + (job.layout["number_of_frames"] + 1) * frame_bytes)
        for wanted in job.wanted:
            stored = _read_frame(stream, job, wanted.frame_index)
            hu = stored * np.float32(wanted.slope)
            hu += wanted.intercept_hu
            if job.padding:
                hu[stored == job.padding] = AIR_HU
            yield to_int16(hu)


def to_int16(hu: NDArray[np.float32]) -> NDArray[np.int16]:
    """Overwrites `hu`. Values below air mark the outside of the field of view, and become air."""
    return np.rint(hu, out=hu).clip(AIR_HU, np.iinfo(np.int16).max, out=hu).astype(np.int16)


def _read_frame(stream: BinaryIO, job: Job, index: int) -> NDArray[Any]:
    decoder = get_decoder(job.syntax)
    if job.syntax.is_encapsulated:
        stream.seek(job.pixels_at)
        return decoder.as_array(stream, index=index, decoding_plugin=DECODERS[job.syntax], **job.layout)[0]
    # Read forwards only, as a deflated stream has to start over to go back.
    frame_bytes = 2 * job.layout["rows"] * job.layout["columns"]
    stream.seek(job.pixels_at + index * frame_bytes)
    one_frame: dict[str, Any] = {**job.layout, "number_of_frames": 1}
    return decoder.as_array(stream.read(frame_bytes), **one_frame)[0]


def _serve_parent() -> None:
    with suppress(ValueError):  # The limit is lower already.
        resource.setrlimit(resource.RLIMIT_DATA, (DECODER_MEMORY_BYTES, DECODER_MEMORY_BYTES))
    for job in pickle.load(sys.stdin.buffer):
        for hu in decode(job):
            sys.stdout.buffer.write(hu.data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve_parent()
