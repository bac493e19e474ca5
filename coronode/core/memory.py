"""For our own processes. The Python API leaves its caller's allocator alone."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # as in glibc's malloc.h
MOST_KEPT_BYTES = 1_200_000_000


def keep_freed_memory() -> None:
    """Each layer of a network frees a large block and asks for another, which the system would have to clear anew."""
    if platform.libc_ver()[0] == "glibc":
        # Only the first arena can hold large blocks.
        for option, value in (M_ARENA_MAX, 1), (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, MOST_KEPT_BYTES):
            ctypes.CDLL(None).mallopt(option, value)
