"""What a worker and its supervisor tell each other: in shared memory, which can be read when one is dead or stuck."""

import ctypes
from enum import IntEnum

from coronode.scp.spool import NAME_LENGTH

MAX_LAST_WORDS_BYTES = 500


class Exit(IntEnum):
    FAULT = 70
    DISK_FULL = 75
    BAD_SETUP = 78


class WorkerStatus(ctypes.Structure):
    _fields_ = (
        ("is_ready", ctypes.c_bool),
        ("free_at", ctypes.c_double),  # when it was last alive and without a job, by `time.monotonic`
        ("last_words", ctypes.c_char * MAX_LAST_WORDS_BYTES),
        ("arriving", ctypes.c_char * NAME_LENGTH),  # the study, if the supervisor knows of one
    )
