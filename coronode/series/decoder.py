"""Decodes one file after another.

The JPEG decoders hold the interpreter's lock, and some abort on damaged data. So compressed frames
are decoded in a child process: several can run at once, and a crash becomes a refusal that names the file.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from io import BufferedReader
from typing import cast

import numpy as np
from numpy.typing import NDArray
from pydicom.uid import UID

from coronode.core.refusal import Refusal
from coronode.series.frames import Frame
from coronode.series.headers import DAMAGED, Header
from coronode.series.pixels import EXIT_UNDECODABLE, Job, Wanted, decode
from coronode.series.stack import printable

MAX_DECODERS = 8

Slots = list[tuple[Frame, NDArray[np.int16]]]  # each frame, and the array that it fills with HU


def most_decoders() -> int:
    """One for each core, and no more than the limit on threads, where one is set."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(MAX_DECODERS, cores, (int(limit) if limit.isdecimal() else 0) or cores)


class Decoder:
    """Starts its process with the first compressed file, and keeps it until it is closed."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def fill(self, slots: Slots) -> None:
        """With frames of one file, in its order."""
        header, job = slots[0][0].file, _job(slots)
        if job.syntax.is_encapsulated:
            self._fill_in_child(header, job, slots)
            return
        try:
            for (_, target), hu in zip(slots, decode(job), strict=True):
                target[:] = hu
        except MemoryError:
            raise
        except Exception as error:  # pydicom and zlib have no one error for damaged data
            raise _unreadable(header) from error

    def close(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(BrokenPipeError), child:
                child.kill()

    def _fill_in_child(self, header: Header, job: Job, slots: Slots) -> None:
        child = self._child = self._child or subprocess.Popen(
            [sys.executable, "-P", "-m", "coronode.series.pixels"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        assert child.stdin
        with suppress(BrokenPipeError):  # Its status says why it ended.
            pickle.dump(job, child.stdin)
            child.stdin.flush()
        for _, target in slots:
            if cast(BufferedReader, child.stdout).readinto(target.data) != target.nbytes:
                status = child.wait()
                self.close()
                raise _failure(header, status)


def _failure(header: Header, status: int) -> Exception:
    """A decoder that could not start, or was stopped, says nothing about the file, and the job may be tried again."""
    if status == EXIT_UNDECODABLE or -status in (signal.SIGABRT, signal.SIGSEGV, signal.SIGFPE):
        return _unreadable(header)
    return ChildProcessError(f"The process that decodes compressed images ended with status {status}.")


def _job(slots: Slots) -> Job:
    header = slots[0][0].file
    attributes = header.attributes
    rows, columns = slots[0][0].shape
    layout = {
        "rows": rows,
        "columns": columns,
        "number_of_frames": 1,
        "samples_per_pixel": 1,
        "bits_allocated": 16,
        "bits_stored": attributes.integer("BitsStored", 16),
        "pixel_representation": attributes.integer("PixelRepresentation"),
        "photometric_interpretation": "MONOCHROME2",  # MONOCHROME1 changes the display, not the values.
        "pixel_keyword": "PixelData",
    }
    wanted = [
        Wanted(
            (f.frame or 1) - 1, f.attributes.number("RescaleSlope") or 1, f.attributes.number("RescaleIntercept") or 0
        )
        for f, _ in slots
    ]
    padding = attributes.integer("PixelPaddingValue") or None
    count = attributes.integer("NumberOfFrames") or 1
    return Job(header.path, UID(header.syntax), header.dataset_at, header.pixels_at, count, layout, padding, wanted)


def _unreadable(header: Header) -> Refusal:
    return Refusal(f"The file {printable(header.path.name)} cannot be read: its pixel data {DAMAGED}.")
