"""Values between voxels."""

import numpy as np
from scipy import ndimage

from coronode.core.geometry import Floats, Points, SparseVolume, Volume

LEVELS = 250  # A byte for each voxel keeps the crop small; an even count keeps one half exact.


def interpolate(volume: Volume, points: Points) -> Floats:
    """Trilinear, at points of any leading shape. The edge of the volume carries on outside it."""
    indices = volume.grid.to_index(points.reshape(-1, 3)).T
    values = ndimage.map_coordinates(volume.voxels, indices, np.float64, order=1, mode="nearest")
    return np.asarray(values.reshape(points.shape[:-1]))


class Field:
    """A sparse map from 0 to 1 that can be read at any point."""

    def __init__(self, sparse: SparseVolume) -> None:
        held = sparse.indices if len(sparse.indices) else np.zeros((1, 3), np.intp)
        start = held.min(axis=0) - 1
        grid = sparse.grid.part(start, tuple(held.max(axis=0) - start + 2))
        levels = np.rint(np.clip(sparse.values, 0, 1) * LEVELS).astype(np.uint8)
        self._crop = SparseVolume(sparse.indices - start, levels, grid).dense()

    def __call__(self, points: Points) -> Floats:
        return interpolate(self._crop, points) / LEVELS
