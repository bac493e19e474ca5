"""A whole scan with its truth, as validation and the sampling of a site's scans need it."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from coronode.core.geometry import Grid, SparseVolume, Volume, Voxels
from coronode.core.segments import Structure
from coronode.models.plan import Task
from coronode.models.resampling import Resampler
from coronode.training.phantoms import generate

FIRST_VALIDATION_SEED = 999_000
PHANTOM_SHAPES = {Task.LUMEN: (200, 288, 288), Task.HEART_FINE: (128, 160, 160), Task.HEART_COARSE: (64, 80, 80)}
KERNEL_REACH = 3  # voxels of the coarser grid


@dataclass(frozen=True, eq=False)
class Example:
    ct: Volume
    blood_hu: float
    heart: Volume  # For a heart network the truth, on the CT's grid. For the lumen, where to look.
    lumen: SparseVolume  # on the CT's grid


def validation_phantom(task: Task, number: int) -> Example:
    phantom = generate(FIRST_VALIDATION_SEED + number, PHANTOM_SHAPES[task])
    blood_hu = aorta_hu(phantom.ct, phantom.heart)
    return Example(phantom.ct, blood_hu, phantom.heart, SparseVolume.from_volume(phantom.segments))


def aorta_hu(ct: Volume, heart: Volume) -> float:
    return float(np.median(ct.voxels[heart.voxels == Structure.AORTA]))


def share_on(grid: Grid, shares: SparseVolume, device: torch.device) -> Tensor:
    """Values from 0 to 1, carried to another grid as the CT is, so that a mask gains partial volume."""
    corners = shares.grid.to_index(grid.corners)
    reach = KERNEL_REACH * np.maximum(grid.spacing.max() / shares.grid.spacing, 1)
    low, high = np.floor(corners.min(axis=0) - reach).astype(int), np.ceil(corners.max(axis=0) + reach).astype(int)
    near = ((shares.indices >= low) & (shares.indices < high)).all(axis=1)
    part = shares.grid.part(low, tuple((high - low).tolist()))
    dense = SparseVolume(shares.indices[near] - low, shares.values[near], part).dense()
    return Resampler(dense, device).on(grid).clamp_(0, 1)


def labels_on(grid: Grid, labels: Volume) -> Voxels:
    """The nearest label at each voxel of the grid, and 0 outside."""
    to_source = np.linalg.inv(labels.grid.affine) @ grid.affine
    return np.asarray(
        ndimage.affine_transform(labels.voxels, to_source, output_shape=grid.shape, order=0, mode="grid-constant")
    )
