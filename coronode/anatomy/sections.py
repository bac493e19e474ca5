"""Cross-sections normal to a centerline, sampled along rays from its points."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from coronode.anatomy.field import Field, interpolate
from coronode.anatomy.tree import Flags
from coronode.core.curves import norm, normals, ramp, tangents
from coronode.core.geometry import Floats, Points, Volume

STEP_MM = 0.5  # between sections
RAYS = 16
RAY_STEP_MM = 0.25
MIN_RAY_MM = 2.0
RAY_RADII = 2.0  # A ray is this many times the vessel's largest inscribed radius, plus the blur.
BLUR_MM = 0.75
BRANCH_RAY_RATIO = 1.4  # A ray longer than this times the median has run into a branch.
OPEN_LUMEN = 0.5
HAZE = 0.2  # A network's doubt leaves this much round a vessel, and it is no area.

STENT_RADII_MM = np.arange(0.9, 2.8, 0.45)
STENT_ABOVE_BLOOD_HU = 200.0
STENT_RING_SHARE = 0.8  # Calcium seldom goes all the way round.
FAINT_STENT_SHARE = 1.06  # of the HU on the axis, and in the aorta
MIN_STENT_MM = 6.0
BLOOMING_SHARE = 1.5  # of the aorta's HU
MIN_BLOOMING_MM = 2.0

FLANK_MM = 12.0  # either side of a section, where its healthy look is sought
MIN_FLANK_DIAMETER_MM = 1.8
DIM_SHARE = 0.72  # of the HU on the flanks' axis
CALCIUM_SHARE = 1.25  # of the aorta's HU
NARROWED_SHARE = 0.75  # of the flanks' diameter


class Sections(NamedTuple):
    centres: Points
    diameters_mm: Floats  # of the circle with the same area
    is_open: Flags


def cut(points: Points, axes: Points, lumen: Field, radius_mm: float) -> Sections:
    """The area is the integral of the lumen map, so it is finer than a voxel and blur does not change it."""
    directions = rays(axes)
    radii = np.arange(RAY_STEP_MM / 2, max(MIN_RAY_MM, RAY_RADII * radius_mm + BLUR_MM), RAY_STEP_MM)
    values = lumen(points[:, None, None] + directions[:, :, None] * radii[:, None])
    peaks = values[:, :, :2].max(axis=(1, 2))
    # Once past the wall a ray may only fade: what rises again is a neighbour.
    past_wall = np.logical_or.accumulate(values < peaks[:, None, None] / 2, axis=2)
    values = np.where(past_wall, np.minimum.accumulate(np.where(past_wall, values, 1), axis=2), values)
    reach = np.sqrt(2 * RAY_STEP_MM * ramp(values, HAZE, 1 - HAZE) @ radii)
    reach = np.minimum(reach, BRANCH_RAY_RATIO * np.median(reach, axis=1, keepdims=True))
    areas = np.maximum((reach**2).sum(axis=1), 1e-9)
    shifts = 2 / 3 * (reach[:, :, None] ** 3 * directions).sum(axis=1) / areas[:, None]
    is_open = peaks >= OPEN_LUMEN
    return Sections(
        points + shifts * (is_open & (norm(shifts) < radius_mm))[:, None], 2 * np.sqrt(areas / RAYS), is_open
    )


def stented(points: Points, ct: Volume, blood_hu: float) -> Flags:
    """Where a ring much denser than blood surrounds the centerline for some length, or blooms over it."""
    hu = interpolate(ct, points[:, None, None] + rays(tangents(points))[:, :, None] * STENT_RADII_MM[:, None])
    # Struts leave holes, so each ray may find its metal in a neighbouring section.
    densest = ndimage.maximum_filter1d(hu.max(axis=2), 3, axis=0)
    ring_hu, axis_hu = np.quantile(densest, 1 - STENT_RING_SHARE, axis=1), interpolate(ct, points)
    # In a small vessel the blurred struts are hardly denser than blood, but a plain lumen is never dimmest on its axis.
    walls_hu, middle_hu = (ndimage.uniform_filter1d(part, 9, axis=0) for part in (hu.max(axis=2), axis_hu))
    all_round_hu = np.quantile(walls_hu, 1 - STENT_RING_SHARE, axis=1)
    is_hollow = all_round_hu >= FAINT_STENT_SHARE * np.maximum(middle_hu, blood_hu)
    ringed = ring_hu >= blood_hu + STENT_ABOVE_BLOOD_HU * ~is_hollow
    ringed |= ndimage.binary_closing(ringed, np.ones(5))
    covered = axis_hu >= max(blood_hu + STENT_ABOVE_BLOOD_HU, BLOOMING_SHARE * blood_hu)
    return lasting(ringed, MIN_STENT_MM) | lasting(covered, MIN_BLOOMING_MM)


def unresolved(points: Points, diameters_mm: Floats, ct: Volume, blood_hu: float) -> Flags:
    """Where the CT itself shows that the lumen map's diameter cannot be trusted.

    A lumen too narrow to resolve is dimmer than the vessel on either side. Calcium blooms into a narrowed one,
    and in a small vessel it passes for a wide, bright lumen.
    """
    hu = interpolate(ct, points)
    healthy_mm = _on_both_flanks(diameters_mm)
    steady_hu, healthy_hu = ndimage.gaussian_filter1d(hu, 1), _on_both_flanks(np.minimum(hu, blood_hu))
    is_dim = steady_hu < DIM_SHARE * healthy_hu
    is_dense = (steady_hu > blood_hu) & (DIM_SHARE * steady_hu > healthy_hu)
    is_doubtful = is_dim | is_dense | (calcified(points, ct, blood_hu) & (diameters_mm < NARROWED_SHARE * healthy_mm))
    return np.asarray(is_doubtful & (healthy_mm >= MIN_FLANK_DIAMETER_MM))


def calcified(points: Points, ct: Volume, blood_hu: float) -> Flags:
    wall = points[:, None, None] + rays(tangents(points))[:, :, None] * STENT_RADII_MM[:3, None]
    is_dense = interpolate(ct, wall).max(axis=(1, 2)) > CALCIUM_SHARE * blood_hu
    return np.asarray(ndimage.binary_dilation(is_dense, iterations=2))


def _on_both_flanks(values: Floats) -> Floats:
    """The lesser of the high values before and after each section."""
    count = round(FLANK_MM / STEP_MM)
    padded = np.pad(values, count, mode="reflect")
    highs = np.quantile(np.lib.stride_tricks.sliding_window_view(padded, count), 0.8, axis=1)
    return np.asarray(np.minimum(highs[: len(values)], highs[count + 1 :]))


def lasting(sections: Flags, length_mm: float) -> Flags:
    """Only the runs that are at least this long."""
    return np.asarray(ndimage.binary_opening(sections, np.ones(round(length_mm / STEP_MM))))


def rays(axes: Points) -> Floats:
    first, second = normals(axes)
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)[:, None]
    return np.asarray(first[:, None] * np.cos(angles) + second[:, None] * np.sin(angles))
