"""How well two masks on one grid agree: the measures of Wang et al. (Eqs. 6 to 10), HD95 and centerline Dice.

Any voxel that is not zero counts as mask. A measure that is undefined, as a distance to nothing is, is NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan, nan

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from coronode.core.geometry import Indices, SparseVolume, Voxels
from coronode.core.segments import Structure

FACE_NEIGHBOURS = np.vstack([np.eye(3, dtype=np.intp), -np.eye(3, dtype=np.intp)])


@dataclass(frozen=True)
class Agreement:
    dice: float
    recall: float
    precision: float
    assd_mm: float
    hausdorff_mm: float
    hd95_mm: float


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else nan


def defined_mean(values: list[float]) -> float:
    return ratio(float(np.nansum(values)), int(np.isfinite(values).sum()))


def rounded(scores: Mapping[str, float]) -> dict[str, float | None]:
    """As files hold them. JSON has no NaN."""
    return {name: None if isnan(value) else round(value, 4) for name, value in scores.items()}


def compare_masks(found: SparseVolume, truth: SparseVolume) -> Agreement:
    hits, found_count, true_count = int(_within(found.indices, truth).sum()), len(found.indices), len(truth.indices)
    overlaps = ratio(2 * hits, found_count + true_count), ratio(hits, true_count), ratio(hits, found_count)
    if not found_count or not true_count:
        return Agreement(*overlaps, nan, nan, nan)
    ours, theirs = (mask.grid.to_patient(_surface(mask)) for mask in (found, truth))
    directed = KDTree(theirs).query(ours)[0], KDTree(ours).query(theirs)[0]
    both = np.concatenate(directed)
    hd95_mm = max(float(np.percentile(distances, 95)) for distances in directed)
    return Agreement(*overlaps, float(both.mean()), float(both.max()), hd95_mm)


def centerline_dice(found: SparseVolume, truth: SparseVolume, true_axis: SparseVolume | None = None) -> float:
    """clDice (Shit et al., 2021). Thinning is slow, so a caller that has the truth's `skeleton` can pass it."""
    if not len(found.indices) or not len(truth.indices):
        return ratio(0, len(found.indices) + len(truth.indices))
    recall = float(_within((true_axis or skeleton(truth)).indices, found).mean())
    precision = float(_within(skeleton(found).indices, truth).mean())
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def structure_dice(found: Voxels, truth: Voxels) -> dict[Structure, float]:
    """Undefined for a structure that the truth lacks, since many sites label only some."""
    classes = len(Structure) + 1
    pairs = np.zeros(classes**2, np.int64)
    for ours, theirs in zip(found, truth, strict=True):
        pairs += np.bincount((ours.astype(np.intp) * classes + theirs).ravel(), minlength=classes**2)
    table = pairs.reshape(classes, classes)
    ours, theirs = table.sum(axis=1), table.sum(axis=0)
    return {each: ratio(2 * table[each, each], theirs[each] and ours[each] + theirs[each]) for each in Structure}


def skeleton(mask: SparseVolume) -> SparseVolume:
    """The voxels that thinning leaves, with their values."""
    if not len(mask.indices):
        return mask
    local = mask.indices - mask.indices.min(axis=0)
    box = np.zeros(local.max(axis=0) + 1, bool)
    box[tuple(local.T)] = True
    kept = skeletonize(box)[tuple(local.T)]
    if not kept.any():  # Thinning can wipe out a shape of even width.
        kept[np.linalg.norm(local - local.mean(axis=0), axis=1).argmin()] = True
    return SparseVolume(mask.indices[kept], mask.values[kept], mask.grid)


def _surface(mask: SparseVolume) -> Indices:
    is_inner = np.all([_within(mask.indices + step, mask) for step in FACE_NEIGHBOURS], axis=0)
    return np.asarray(mask.indices[~is_inner])


def _within(indices: Indices, mask: SparseVolume) -> NDArray[np.bool_]:
    padded = tuple(side + 2 for side in mask.grid.shape)
    asked, held = (np.ravel_multi_index(tuple(each.T + 1), padded) for each in (indices, mask.indices))
    return np.isin(asked, held)
