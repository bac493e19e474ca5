"""Thin structures, drawn as dense strings of spheres with true partial volume."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from coronode.core.geometry import Floats, Grid, Points
from coronode.training.phantoms.shapes import tensor

VOXELS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Tubes:
    points: Points
    radii: Floats
    values: Floats  # positive

    @classmethod
    def of(cls, pieces: list[tuple[Points, ArrayLike, ArrayLike]]) -> Self:
        rows = [
            np.column_stack([at, *np.broadcast_arrays(radii, values, at[:, 0])[:2]]) for at, radii, values in pieces
        ]
        table = np.vstack([np.empty((0, 5)), *rows])
        table = table[table[:, 3] > 0]
        return cls(table[:, :3], table[:, 3], table[:, 4])

    def draw(self, grid: Grid) -> tuple[Tensor, Tensor] | None:
        """The share of each voxel that is filled, and that share times the value. None if the grid holds none."""
        spacing, shape = grid.spacing, np.array(grid.shape)
        edge = float(np.sqrt(np.mean(spacing**2)))
        centres = grid.to_index(self.points)
        reach = np.ceil((self.radii[:, None] + edge / 2) / spacing - 0.5).astype(int)
        inside = ((centres + reach > -1) & (centres - reach < shape)).all(axis=1)
        if not inside.any():
            return None
        # A soft edge adds area to a thin tube; take it back, so that a stenosis dims as it does in CT.
        soft_area = np.where(
            self.radii > edge / 2, self.radii**2 + edge**2 / 12, (self.radii + edge / 2) ** 3 / (3 * edge)
        )
        gains = np.minimum(self.radii**2 / soft_area, 1) ** (self.radii < 2 * edge)
        filled, painted = torch.zeros(int(shape.prod())), torch.zeros(int(shape.prod()))
        sizes = reach.max(axis=1)
        for size in np.unique(sizes[inside]):
            group = np.flatnonzero(inside & (sizes == size))
            window = reach[group].max(axis=0)
            for chunk in np.array_split(group, len(group) * np.prod(2 * window + 1) // VOXELS_AT_ONCE + 1):
                flat, distance = _windows(centres[chunk], window, grid)
                share = (tensor(self.radii[chunk] + edge / 2)[:, None] - distance).div_(edge).clamp_(0, 1)
                share *= tensor(gains[chunk])[:, None]
                filled.scatter_reduce_(0, flat, share.flatten(), "amax")
                painted.scatter_reduce_(0, flat, share.mul_(tensor(self.values[chunk])[:, None]).flatten(), "amax")
        return filled.reshape(grid.shape), painted.reshape(grid.shape)


def _windows(centres: Floats, reach: ArrayLike, grid: Grid) -> tuple[Tensor, Tensor]:
    """The voxels round each centre, as flat indices, and their distances from it."""
    flat, squared = torch.zeros(len(centres), 1, dtype=torch.long), torch.zeros(len(centres), 1)
    for axis, half in enumerate(np.asarray(reach)):
        near = (np.rint(centres[:, [axis]]) + np.arange(-half, half + 1)).clip(0, grid.shape[axis] - 1)
        flat = (flat[:, :, None] * grid.shape[axis] + torch.as_tensor(near.astype(int))[:, None]).flatten(1)
        squared = (
            squared[:, :, None] + tensor(((near - centres[:, [axis]]) * grid.spacing[axis]) ** 2)[:, None]
        ).flatten(1)
    return flat.flatten(), squared.sqrt_()
