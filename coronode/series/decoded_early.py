"""Compressed images that were decoded before anything asked for them. It saves time, and changes no result."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom.uid import UID

from coronode.core.refusal import Refusal
from coronode.series.decoder import Decoder
from coronode.series.frames import Frame, frames_of
from coronode.series.headers import read_headers

MAX_BYTES = 400_000_000  # 760 images of 512 x 512

Version = tuple[int, int, int]  # of a file


class DecodedEarly:
    def __init__(self) -> None:
        self._images: dict[Path, tuple[Version, NDArray[np.int16]]] = {}

    def add(self, path: Path, decoder: Decoder) -> None:
        """Only single images, while there is room. A fault is left for whoever needs the image to find."""
        if sum(hu.nbytes for _, hu in list(self._images.values())) >= MAX_BYTES:
            return
        with suppress(OSError, Refusal):
            version = _version(path)  # first, so that a file that is replaced meanwhile never matches
            headers = [header for header in read_headers([path]) if header.is_ct and not header.problem]
            frames = [frame for header in headers for frame in frames_of(header)[0]]
            if len(frames) == 1 and UID(frames[0].file.syntax).is_encapsulated:
                decoder.fill([(frames[0], hu := np.empty(frames[0].shape, np.int16))])
                self._images[path] = version, hu

    def fill(self, frame: Frame, target: NDArray[np.int16]) -> bool:
        """Whether it had the frame, from the file as it is now."""
        with suppress(KeyError, OSError):
            version, hu = self._images[frame.file.path]
            if version == _version(frame.file.path) and hu.shape == target.shape:
                target[:] = hu
                return True
        return False

    def clear(self) -> None:
        self._images.clear()


def _version(path: Path) -> Version:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


DECODED_EARLY = DecodedEarly()
