"""A stack's pixels as a scan."""

import numpy as np

from coronode.core.analysis import Concern, QualityNote, Source
from coronode.core.geometry import Volume
from coronode.series.decoded_early import DECODED_EARLY
from coronode.series.decoding import decode_frames
from coronode.series.protocol import heart_rate_bpm
from coronode.series.regridding import regrid
from coronode.series.scan import Scan
from coronode.series.stack import Stack, printable

LOSSY = QualityNote(Concern.LOSSY_COMPRESSION, "The images were compressed with loss, which can blur small vessels.")
AMBIGUOUS = QualityNote(
    Concern.IRREGULAR_SLICES,
    "The series holds several images at each position and nothing tells them apart, so cardiac phases may be mixed.",
)


def load_scan(stack: Stack) -> Scan:
    voxels = decode_frames(stack.frames)
    DECODED_EARLY.clear()  # The analysis needs the memory.
    if not stack.is_regular:
        voxels = regrid(voxels, stack)
    number = stack.attributes.number("SeriesNumber")
    source = Source(
        stack.middle.file.series_uid,
        None if number is None else int(number),
        printable(stack.attributes.text("SeriesDescription")),
        stack.phase.label,
        kilovolts=stack.attributes.number("KVP") or None,
        heart_rate_bpm=None if (rate := heart_rate_bpm(stack.attributes)) is None else round(rate),
        slice_thickness_mm=stack.attributes.number("SliceThickness") or None,
        image_numbers=_image_numbers(stack),
    )
    applies = {LOSSY: any(frame.is_lossy for frame in stack.frames), AMBIGUOUS: stack.is_ambiguous}
    notes = tuple(note for note in applies if applies[note])
    return Scan(Volume(voxels, stack.grid), source, notes, tuple(stack.frames))


def _image_numbers(stack: Stack) -> tuple[int, ...]:
    """Of the source image nearest to each slice of the grid. Empty unless they tell the images apart."""
    numbers = [frame.frame or frame.attributes.integer("InstanceNumber") for frame in stack.frames]
    if len(set(numbers)) < len(numbers):
        return ()
    places = stack.grid.to_index([frame.position for frame in stack.frames])[:, 0]
    nearest = np.rint(np.interp(np.arange(stack.grid.shape[0]), places, np.arange(len(places)))).astype(int)
    return tuple(numbers[index] for index in nearest)
