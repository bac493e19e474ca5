"""Label files made by other tools."""

from pathlib import Path

import numpy as np

from coronode.core.geometry import SparseVolume, Volume
from coronode.core.refusal import Refusal
from coronode.core.segments import Structure
from coronode.series.images import read_volume

LIKELY = 0.5
MAX_LUMEN_ML = 250  # A coronary tree holds under 10, and some tools add the ascending aorta.


def read_mask(path: Path) -> Volume:
    """1 for any label, or for a probability of a half or more."""
    stored = read_volume(path)
    mask = stored.voxels >= LIKELY
    count = np.count_nonzero(mask)
    if not count:
        raise Refusal(f"The mask {path.name} is empty.")
    if (volume_ml := count * stored.grid.voxel_mm3 / 1000) > MAX_LUMEN_ML:
        raise Refusal(f"The file {path.name} is no mask of coronary arteries: it marks {volume_ml:.0f} ml.")
    return Volume(mask.view(np.uint8), stored.grid)


def read_heart(path: Path, mask: Volume) -> Volume:
    """`Structure` labels on any grid, in the same patient coordinates as the mask."""
    stored = read_volume(path)
    if not 0 <= stored.voxels.min() <= stored.voxels.max() <= max(Structure):
        raise Refusal(f"The heart file {path.name} must hold only the labels 0 to {max(Structure):d}.")
    if not stored.voxels.any():
        raise Refusal(f"The heart file {path.name} is empty.")
    if not stored.grid.contains(SparseVolume.from_volume(mask).points).any():
        raise Refusal(f"The heart file {path.name} lies elsewhere in the patient than the mask.")
    return Volume(stored.voxels.astype(np.uint8, copy=False), stored.grid)
