"""Decodes many frames into one array, on every core."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from math import ceil

import numpy as np
from numpy.typing import NDArray

from coronode.series.decoded_early import DECODED_EARLY
from coronode.series.decoder import Decoder, Slots, most_decoders
from coronode.series.frames import Frame
from coronode.series.stacking import group_by

MIN_PIXELS_PER_DECODER = 32 * 512 * 512  # Starting a process takes as long as decoding some 20 slices.


def decode_frames(frames: Sequence[Frame]) -> NDArray[np.int16]:
    """(frames, rows, columns), in HU."""
    voxels = np.empty((len(frames), *frames[0].shape), np.int16)
    in_file_order = sorted(zip(frames, voxels, strict=True), key=lambda slot: slot[0].frame or 0)
    if slots := [slot for slot in in_file_order if not DECODED_EARLY.fill(*slot)]:
        count = min(most_decoders(), ceil(len(slots) * voxels[0].size / MIN_PIXELS_PER_DECODER))
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(_fill, (slots[start::count] for start in range(count))))
    return voxels


def _fill(slots: Slots) -> None:
    with closing(Decoder()) as decoder:
        for of_one_file in group_by(slots, lambda slot: slot[0].file).values():
            decoder.fill(of_one_file)
