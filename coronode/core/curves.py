"""Curves in space, as rows of points."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from coronode.core.geometry import Floats, Point, Points


def norm(vectors: ArrayLike) -> Floats:
    return np.asarray(np.linalg.norm(np.asarray(vectors), axis=-1))


def unit(vectors: ArrayLike) -> Floats:
    """A zero vector stays zero."""
    return np.asarray(np.asarray(vectors) / np.maximum(norm(vectors), 1e-9)[..., None])


def across(vectors: ArrayLike, axis: Point) -> Points:
    """What is left of the vectors without their part along a unit axis."""
    return np.asarray(vectors - (np.asarray(vectors) @ axis)[..., None] * axis)


def ramp(values: ArrayLike, zero: float, one: float) -> Floats:
    """A soft threshold: 0 at `zero`, 1 at `one`, and level beyond both."""
    return np.asarray(np.clip((np.asarray(values) - zero) / (one - zero), 0, 1))


def arc_lengths(points: Points) -> Floats:
    return np.concatenate([[0], np.cumsum(norm(np.diff(points, axis=0)))])


def resample(rows: Floats, step_mm: float) -> Floats:
    """Evenly spaced rows with the same two ends. Columns after the third are carried along."""
    along = arc_lengths(rows[:, :3])
    wanted = np.linspace(0, along[-1], max(round(along[-1] / step_mm), 1) + 1)
    return np.stack([np.interp(wanted, along, column) for column in rows.T], axis=1)


def smooth(points: Points, sigma_steps: float) -> Points:
    """Keeps both ends, and restores what a Gaussian takes from a bend, so that a winding vessel keeps its length."""

    def blur(rows: Points) -> Points:
        pad = int(4 * sigma_steps) + 1
        mirrored = np.pad(rows, ((pad, pad), (0, 0)), mode="reflect", reflect_type="odd")
        return np.asarray(ndimage.gaussian_filter1d(mirrored, sigma_steps, axis=0)[pad:-pad])

    blurred = blur(points)
    return blurred + blur(points - blurred)


def stiffen(points: Points, reaches: Floats) -> Points:
    """Whittaker's smoother: each point is straightened over about its own reach, in steps. At 0 it may bend freely."""
    if len(points) < 3 or not reaches.any():
        return points
    bends = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(len(points) - 2, len(points)))
    system = sparse.eye_array(len(points)) + bends.T @ sparse.diags_array(reaches[1:-1] ** 4) @ bends
    return np.asarray(spsolve(system.tocsc(), points))


def tangents(points: Points, reach: int = 2) -> Points:
    """The direction of the chord from `reach` points before each point to as many after it."""
    index = np.arange(len(points))
    return unit(points[np.minimum(index + reach, len(points) - 1)] - points[np.maximum(index - reach, 0)])


def normals(directions: Points) -> tuple[Points, Points]:
    """Two unit vectors that span the plane normal to each direction."""
    first = unit(np.cross(directions, np.eye(3)[np.abs(directions).argmin(axis=-1)]))
    return first, np.cross(directions, first)
