"""Carry the names from the centerlines to the lumen's voxels."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from coronode.anatomy.clues import Clues
from coronode.anatomy.field import interpolate
from coronode.anatomy.sections import OPEN_LUMEN, calcified
from coronode.anatomy.vessels import Vessel
from coronode.core.geometry import Grid, Points, SparseVolume
from coronode.core.segments import Segment

NEAREST = 6
REACH_RADII = 1.5
REACH_MM = 1.0
GAP_RADIUS_MM = 2.0
CONTRAST_SHARE = 0.3  # of the aorta's HU


def segments_at(points: Points, vessels: list[Vessel], reach_mm: float = REACH_MM) -> NDArray[np.uint8]:
    """The segment whose lumen each point belongs to, or 0."""
    if not vessels or not len(points):
        return np.zeros(len(points), np.uint8)
    centres = np.vstack([vessel.points[vessel.is_own] for vessel in vessels])
    segments = np.concatenate([vessel.segments[vessel.is_own] for vessel in vessels])
    radii = np.concatenate([vessel.areal_diameters_mm[vessel.is_own] for vessel in vessels]) / 2
    distances, nearest = KDTree(centres).query(points, np.arange(min(NEAREST, len(centres))) + 1)
    # A thick vessel keeps its wall where a thin branch leaves it.
    best = (distances - radii[nearest]).argmin(axis=1)[:, None]
    distances, nearest = (np.take_along_axis(values, best, axis=1)[:, 0] for values in (distances, nearest))
    return np.where(distances <= REACH_RADII * radii[nearest] + reach_mm, segments[nearest], 0).astype(np.uint8)


def label_mask(mask: SparseVolume, vessels: list[Vessel]) -> SparseVolume:
    """Exactly the mask's voxels. What belongs to no named vessel is an other branch."""
    segments = segments_at(mask.points, vessels, reach_mm=3 * REACH_MM)
    return SparseVolume(mask.indices, np.where(segments > 0, segments, Segment.OTHER).astype(np.uint8), mask.grid)


def label_lumen(sparse: SparseVolume, clues: Clues, vessels: list[Vessel], grid: Grid) -> SparseVolume:
    """The voxels of another grid that are at least half lumen and belong to a vessel."""
    seeds = sparse.grid.to_patient(sparse.indices[sparse.values >= OPEN_LUMEN])
    seeds = seeds[segments_at(seeds, vessels) > 0]
    indices = _voxels_near(seeds, sparse.grid.spacing.max(), grid)
    indices = indices[clues.lumen(grid.to_patient(indices)) >= OPEN_LUMEN]
    points = grid.to_patient(indices)
    segments = segments_at(points, vessels)
    kept = (segments > 0) & ~_is_guessed(points, vessels, clues)
    return SparseVolume(indices[kept], segments[kept], grid)


def _is_guessed(points: Points, vessels: list[Vessel], clues: Clues) -> NDArray[np.bool_]:
    """A joined stretch may be an occlusion. Lumen is drawn in one only where the CT shows contrast, and no calcium."""
    gapped = [vessel for vessel in vessels if vessel.is_joined.any()]
    if not (clues.ct and gapped and len(points)):
        return np.zeros(len(points), bool)
    sections = np.vstack([vessel.points[vessel.is_joined] for vessel in gapped])
    is_calcified = np.concatenate([calcified(v.points, clues.ct, clues.blood_hu)[v.is_joined] for v in gapped])
    distances, nearest = KDTree(sections).query(points)
    is_dim = interpolate(clues.ct, points) < CONTRAST_SHARE * clues.blood_hu
    return np.asarray((distances <= GAP_RADIUS_MM) & (is_dim | is_calcified[nearest]))


def _voxels_near(points: Points, reach_mm: float, grid: Grid) -> NDArray[np.intp]:
    centres = np.rint(grid.to_index(points[grid.contains(points)])).astype(np.intp)
    if not len(centres):
        return centres
    reach = np.ceil(reach_mm / grid.spacing - 1e-6).astype(int)
    start = centres.min(axis=0) - reach
    marked = np.zeros(centres.max(axis=0) + reach + 1 - start, bool)
    flat, strides = marked.reshape(-1), np.array(marked.strides)
    keys = (centres - start) @ strides
    for offset in product(*(range(-count, count + 1) for count in reach)):
        flat[keys + strides @ offset] = True
    indices = np.stack(np.unravel_index(np.flatnonzero(flat), marked.shape), axis=1) + start
    return np.asarray(indices[((indices >= 0) & (indices < grid.shape)).all(axis=1)])
