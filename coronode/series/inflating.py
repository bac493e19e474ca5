"""Reads a deflated data set as a stream. pydicom would inflate all of it, without limit, to read the header."""

import io
import zlib
from typing import Any, BinaryIO

CHUNK_BYTES = 64 * 1024


def inflated(file: BinaryIO, limit_bytes: int) -> BinaryIO:
    """The rest of `file`, inflated. Reading past the limit raises ValueError."""
    return io.BufferedReader(_Inflating(file, limit_bytes))


class _Inflating(io.RawIOBase):
    def __init__(self, file: BinaryIO, limit_bytes: int) -> None:
        self._file, self._start, self._limit_bytes = file, file.tell(), limit_bytes
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position > self._limit_bytes:
            raise ValueError(f"inflates to over {self._limit_bytes} bytes")
        data = b""
        while not data and not self._inflater.eof:
            deflated = self._inflater.unconsumed_tail or self._file.read(CHUNK_BYTES)
            data = self._inflater.decompress(deflated, min(len(buffer), 16 * CHUNK_BYTES))
            if not deflated:
                break
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = {io.SEEK_SET: 0, io.SEEK_CUR: self._position}[whence] + offset
        if target < self._position:
            self._rewind()
        while self._position < target and self.read(min(target - self._position, CHUNK_BYTES)):
            pass
        return self._position
