"""The overlay: the lumen's voxels, each with the name of its segment."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from coronode.anatomy.lesions import LIKELY, SUBTOTAL
from coronode.anatomy.sections import STEP_MM
from coronode.anatomy.vessels import Vessel
from coronode.core.curves import norm, tangents, unit
from coronode.core.geometry import Floats, Grid, Indices, Points, SparseVolume, Volume
from coronode.core.segments import Segment

NEAREST = 6
REACH_RADII = 1.5
REACH_MM = 1.0
CALCIUM_SHARE = 1.4  # of the aorta's HU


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


def draw_lumen(vessels: list[Vessel], grid: Grid, ct: Volume | None, blood_hu: float) -> SparseVolume:
    """The voxels within the vessels' outlines, each with its segment."""
    parts = [_voxels_of(vessel, grid, ct, blood_hu) for vessel in vessels]
    indices = np.vstack([np.empty((0, 3), np.intp), *parts])
    indices = _distinct(indices[((indices >= 0) & (indices < grid.shape)).all(axis=1)])
    segments = segments_at(grid.to_patient(indices), vessels, reach_mm=3 * REACH_MM)
    return SparseVolume(indices[segments > 0], segments[segments > 0], grid)


def _voxels_of(vessel: Vessel, grid: Grid, ct: Volume | None, blood_hu: float) -> Indices:
    """The left main is drawn by its own vessel alone, so that the overlay has its diameters."""
    is_drawn = vessel.is_open & (vessel.is_own | (vessel.segments == vessel.segments[-1]))
    if vessel.reading:
        is_drawn &= vessel.reading.narrowings < SUBTOTAL
    if not is_drawn.any():
        return np.empty((0, 3), np.intp)
    centres = vessel.outlines.mean(axis=1)
    spokes = vessel.outlines - centres[:, None]
    indices = _voxels_near(centres[is_drawn], norm(spokes[is_drawn]).max(axis=1) + STEP_MM, grid)
    points = grid.to_patient(indices)
    _, nearest = KDTree(vessel.points).query(points)
    offsets, axes = points - centres[nearest], tangents(vessel.points)[nearest]
    ahead = np.einsum("nx,nx->n", offsets, axes)
    across = offsets - ahead[:, None] * axes
    ray = np.einsum("nrx,nx->nr", unit(spokes)[nearest], across).argmax(axis=1)
    is_inside = is_drawn[nearest] & (norm(across) <= norm(spokes)[nearest, ray]) & (np.abs(ahead) <= 2 * STEP_MM)
    is_inside &= ((nearest > 0) | (ahead >= -STEP_MM / 2)) & ((nearest < len(centres) - 1) | (ahead <= STEP_MM / 2))
    # A lumen finer than a voxel still has to show as open.
    steps = np.flatnonzero(is_drawn[:-1] & is_drawn[1:])
    axis = np.vstack([centres[is_drawn], (centres[steps] + centres[steps + 1]) / 2])
    indices = np.vstack([indices[is_inside], np.rint(grid.to_index(axis)).astype(np.intp)])
    if not (ct and vessel.reading and vessel.verdict):
        return indices
    # Blooming hides where the lumen ends, and a reader would take whatever is drawn on calcium for a mistake.
    is_calcified = (vessel.reading.calcium >= LIKELY) & ~vessel.verdict.is_stented
    in_calcified = is_calcified[np.r_[nearest[is_inside], np.flatnonzero(is_drawn), steps]]
    return np.asarray(indices[~in_calcified | (ct.at(grid.to_patient(indices)) < CALCIUM_SHARE * blood_hu)])


def _voxels_near(points: Points, reach_mm: Floats, grid: Grid) -> Indices:
    """At least all that lie within each point's reach."""
    centres, parts = np.rint(grid.to_index(points)).astype(np.intp), []
    sizes = np.ceil(reach_mm / STEP_MM) * STEP_MM + norm(grid.spacing) / 2
    for size in np.unique(sizes):
        half = (size / grid.spacing).astype(int)
        box = np.indices(2 * half + 1).reshape(3, -1).T - half
        ball = box[norm(box * grid.spacing) <= size]
        parts.append((centres[sizes == size, None] + ball).reshape(-1, 3))
    return _distinct(np.vstack(parts))


def _distinct(indices: Indices) -> Indices:
    if not len(indices):
        return indices
    low = indices.min(axis=0)
    shape = tuple(indices.max(axis=0) - low + 1)
    flat = np.sort(np.ravel_multi_index(tuple((indices - low).T), shape))
    flat = flat[np.diff(flat, prepend=-1) > 0]  # `np.unique` hashes, which takes several times as long.
    return np.asarray(np.stack(np.unravel_index(flat, shape), axis=1) + low)
