"""Where a line is read for the second time: in the lumen's centre, and along the vessel's own axis through plaque."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from coronode.anatomy.lesions import LESION_EDGE, SMALL_VESSEL_MM
from coronode.anatomy.sections import STEP_MM
from coronode.core.curves import ramp, resample, smooth, stiffen
from coronode.core.geometry import Floats
from coronode.core.reading import Reading, ReadLines

SMOOTHING_MM = 0.7
STIFFNESS_MM = 6.5  # about half a lesion's length
SHOULDER_MM = 1.5


def read_twice(lines: list[Floats], read_lines: ReadLines) -> list[tuple[Floats, Reading]]:
    """Each line, moved by its first reading, and its second. A row has a point and what is carried along with it."""
    moved = list(map(_recentred, lines, read_lines([line[:, :3] for line in lines])))
    again = zip(moved, read_lines([line[:, :3] for line in moved]), strict=True)
    # Calcium beside the line can pass for the stub of a branch, so what the line was moved out of still counts.
    return [(line[:, :-1], replace(each, calcium=np.maximum(each.calcium, line[:, -1]))) for line, each in again]


def _recentred(line: Floats, reading: Reading) -> Floats:
    """With one more column: the chance of calcium where the line was stiffened."""
    points, in_plaque = line[:, :3], _in_plaque(reading)
    centres = points + (reading.centres - points) * ramp(reading.vessel + reading.aorta, 0.2, 0.8)[:, None]
    centres = stiffen(smooth(centres, SMOOTHING_MM / STEP_MM), STIFFNESS_MM / STEP_MM * np.sqrt(in_plaque))
    return resample(np.c_[centres, line[:, 3:], reading.calcium * in_plaque], STEP_MM)


def _in_plaque(reading: Reading) -> Floats:
    """From 0 to 1. A traced line swerves into calcium, which then looks like the middle of a straightened vessel.

    Small vessels are left alone: they bend so tightly that a stiff line would leave them.
    """
    plaque = np.maximum(ramp(reading.narrowings, LESION_EDGE, 0.35), ramp(reading.calcium, 0.2, 0.6))
    plaque *= ramp(reading.vessel, 0.2, 0.8) * ramp(reading.healthy_diameters_mm, SMALL_VESSEL_MM, 2.5)
    shoulder = round(SHOULDER_MM / STEP_MM)
    return np.asarray(ndimage.gaussian_filter1d(ndimage.maximum_filter1d(plaque, 2 * shoulder + 1), shoulder / 2))
