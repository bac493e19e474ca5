"""A CT in any orientation, read on an axial grid. Only the part that the grid covers is touched."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coronode.core.geometry import Floats, Grid, Volume

AIR_HU = -1000
VOXELS_AT_ONCE = 1 << 20
BAND_ROWS = 24
SAMPLES_PER_STEP = 4  # of the new grid, along each axis; more would hardly change their mean


class Resampler:
    def __init__(self, ct: Volume, device: torch.device) -> None:
        self._ct, self._device = ct, device
        # Beyond the scan lies air, or 0 where the scan keeps nothing below that.
        self._outside_hu = float(np.clip(ct.voxels[::8, ::8, ::8].min(), AIR_HU, 0))

    def on(self, grid: Grid) -> Tensor:
        """HU as float32, smoothed as much as the step to a coarser grid needs."""
        to_source = np.linalg.inv(self._ct.grid.affine) @ grid.affine
        steps, first = to_source[:3, :3], to_source[:3, 3]
        follows = np.abs(steps).argmax(axis=1)
        if (np.abs(steps) * grid.shape > 0.05).sum() > len(follows):
            return self._oblique(grid)
        positions = [first[axis] + steps[axis, own] * np.arange(grid.shape[own]) for axis, own in enumerate(follows)]
        return self._separable(positions).permute(*np.argsort(follows).tolist())

    def _separable(self, positions: list[Floats]) -> Tensor:
        spans, matrices = zip(*map(_cubic_weights, positions, self._ct.grid.shape), strict=True)
        slices, rows, columns = (_bands(matrix, self._device) for matrix in matrices)
        crop = self._ct.voxels[spans]
        planes = []
        for chunk in np.array_split(crop, crop.size // VOXELS_AT_ONCE + 1):
            above_outside = torch.from_numpy(np.subtract(chunk, self._outside_hu, dtype=np.float32)).to(self._device)
            fewer_rows = torch.cat([weights @ above_outside[:, band] for band, weights in rows], dim=1)
            planes.append(torch.cat([fewer_rows[..., band] @ weights.T for band, weights in columns], dim=2))
        stack = torch.cat(planes)
        return torch.cat([torch.tensordot(weights, stack[band], 1) for band, weights in slices]).add_(self._outside_hu)

    def _oblique(self, grid: Grid) -> Tensor:
        """First to the grid's spacing along the scan's own axes, then turned."""
        corners = self._ct.grid.to_index(grid.corners)
        low, step = corners.min(axis=0), grid.spacing.min() / self._ct.grid.spacing
        counts = np.ceil((corners.max(axis=0) - low) / step).astype(int) + 2
        aligned = self._separable([low[axis] + step[axis] * np.arange(counts[axis]) for axis in range(3)])
        unit_corners = (corners - low) / step / (counts - 1) * 2 - 1
        box = torch.as_tensor(unit_corners[:, ::-1].T.reshape(1, 3, 2, 2, 2).astype(np.float32), device=self._device)
        where = functional.interpolate(box, grid.shape, mode="trilinear", align_corners=True).permute(0, 2, 3, 4, 1)
        return functional.grid_sample(aligned[None, None], where, padding_mode="border", align_corners=True)[0, 0]


def _bands(matrix: Floats, device: torch.device) -> list[tuple[slice, Tensor]]:
    """Blocks of rows, each cut to the columns that it uses: nearly all of the matrix is zero."""
    bands = []
    for block in np.array_split(matrix, len(matrix) // BAND_ROWS + 1):
        used = np.flatnonzero(block.any(axis=0))
        band = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
        bands.append((band, torch.as_tensor(block[:, band], dtype=torch.float32, device=device)))
    return bands


def _cubic_weights(positions: Floats, size: int) -> tuple[slice, Floats]:
    """The source voxels that are needed, and their weights for each position. A position outside gets none."""
    width = max(abs(positions[-1] - positions[0]) / max(len(positions) - 1, 1), 1)
    start = int(np.clip(positions.min() - 2 * width, 0, size - 1))
    stop = int(np.clip(positions.max() + 2 * width + 1, start + 1, size))
    stride = max(int(width / SAMPLES_PER_STEP), 1)
    x = np.abs(positions[:, None] - np.arange(start, stop, stride)) / width
    weights = np.where(x < 1, (1.5 * x - 2.5) * x**2 + 1, ((-0.5 * x + 2.5) * x - 4) * x + 2) * (x < 2)
    inside = (positions > -0.5) & (positions < size - 0.5)
    return slice(start, stop, stride), weights * inside[:, None] / np.where(inside, weights.sum(axis=1), 1)[:, None]
