"""Reformats of seeded, winding vessels keep them centred and true to size."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from coronode.core.geometry import Grid, Volume
from coronode.pictures.reformat import crosswise_directions, curved, straightened

RADIUS_MM, STEP_MM = 1.5, 0.5
ACROSS_MM = np.linspace(-4, 4, 81)


def winding_vessel(seed):
    """A turned helix, in a CT with a turned grid of unequal spacing. The lumen's edge is at 0 HU."""
    random = np.random.default_rng(seed)
    bend_mm, rise_mm = random.uniform(8, 14), random.uniform(2, 8)
    angles = np.arange(80) * STEP_MM / np.hypot(bend_mm, rise_mm)
    helix = np.column_stack([bend_mm * np.cos(angles), bend_mm * np.sin(angles), rise_mm * angles])
    points = Rotation.random(rng=random).apply(helix - helix.mean(axis=0))
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=random).as_matrix() * [0.9, 0.7, -0.8]
    affine[:3, 3] = -affine[:3, :3] @ [25, 32, 28]
    grid = Grid((50, 64, 56), affine)
    distances, _ = KDTree(points).query(grid.to_patient(np.argwhere(np.ones(grid.shape))), distance_upper_bound=4)
    hu = 200 * (RADIUS_MM - distances.clip(max=4))
    return points, Volume(hu.reshape(grid.shape).astype(np.int16), grid)


@pytest.mark.parametrize("seed", range(6))
def test_straightened_reformats_are_centred_true_to_size_and_at_right_angles(seed):
    points, ct = winding_vessel(seed)

    first, second = straightened(points, crosswise_directions(points))

    assert np.abs((first.across * second.across).sum(axis=1)).max() < 1e-9
    assert np.ptp(first.course[:, 1]) == pytest.approx((len(points) - 1) * STEP_MM, rel=0.01)
    for surface in (first, second):
        lumen = surface.sample(ct, ACROSS_MM, surface.course[:, 1]) > 0
        assert np.abs(lumen @ ACROSS_MM / lumen.sum(axis=1)).max() < 0.15
        assert lumen.sum(axis=1) * 0.1 == pytest.approx(2 * RADIUS_MM, abs=0.3)


def test_neither_curved_reformat_runs_along_a_c_shaped_vessel():
    angles = np.linspace(0, np.pi, 200)
    points = 35 * np.column_stack([np.sin(angles), np.zeros(200), np.cos(angles)])

    for direction in crosswise_directions(points):
        steps = np.diff(curved(points, direction).course, axis=0)
        assert np.abs(steps[:, 0] / steps[:, 1]).max() < 1.1  # never much flatter than 45 degrees


@pytest.mark.parametrize("seed", range(6))
def test_curved_reformats_cut_the_middle_of_the_lumen_throughout(seed):
    points, ct = winding_vessel(seed)
    directions = crosswise_directions(points)

    assert directions[0] @ directions[1] == pytest.approx(0, abs=1e-9)
    for direction in directions:
        surface = curved(points, direction)
        on_course = np.diag(surface.sample(ct, *surface.course.T))
        assert on_course.min() > 200 * (RADIUS_MM - 0.8)  # A voxel's blur, and no more, off the axis.
        assert np.linalg.norm(np.diff(surface.course, axis=0), axis=1) == pytest.approx(STEP_MM, rel=0.01)
