"""Tilted or unevenly spaced slices, interpolated onto their nearest regular grid."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from coronode.core.geometry import Floats
from coronode.series.pixels import AIR_HU, to_int16
from coronode.series.stack import Stack

SNAP_VOXELS = 0.02  # Rounded positions must not blur a slice that lies on the grid.


def regrid(slices: NDArray[np.int16], stack: Stack) -> NDArray[np.int16]:
    """Each slice is shifted within its plane, and each new one mixed from the two around it."""
    grid = stack.grid
    starts = _snapped(grid.to_index([frame.position for frame in stack.frames]))
    places = np.interp(np.arange(grid.shape[0]), starts[:, 0], np.arange(len(slices)))

    @lru_cache(maxsize=2)
    def placed(index: int) -> NDArray[np.float32]:
        return _shifted(slices[index], starts[index, 1:], grid.shape[1:])

    voxels = np.empty(grid.shape, np.int16)
    for target, place in zip(voxels, places.tolist(), strict=True):
        below, share = int(place), place % 1
        hu = placed(below) * (1 - share)
        if share:
            hu += placed(below + 1) * share
        target[:] = to_int16(hu)
    return voxels


def _snapped(indices: Floats) -> Floats:
    return np.where(abs(indices - np.rint(indices)) < SNAP_VOXELS, np.rint(indices), indices)


def _shifted(image: NDArray[np.int16], start: Floats, shape: tuple[int, int]) -> NDArray[np.float32]:
    """The image on a plane of air, with its first pixel at the fractional (row, column) `start`."""
    (row, column), (down, along) = np.divmod(start.clip(0), 1)
    plane = np.full((shape[0] + 1, shape[1] + 1), AIR_HU, np.float32)
    plane[int(row) + 1 :, int(column) + 1 :][: image.shape[0], : image.shape[1]] = image
    plane = plane[1:] + np.float32(down) * (plane[:-1] - plane[1:])
    return plane[:, 1:] + np.float32(along) * (plane[:, :-1] - plane[:, 1:])
