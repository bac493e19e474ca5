import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from coronode.anatomy.arteries import name_mask
from coronode.core.analysis import Dominance
from coronode.core.geometry import Grid, Volume
from coronode.core.segments import Segment
from coronode.training.phantoms import Traits
from coronode.training.phantoms.subject import Subject
from tests.anatomy import sketch
from tests.anatomy.reading import assert_named

TREES = (sketch.right_dominant, sketch.left_dominant, sketch.balanced)


def stored_otherwise(volume, rng):
    order, flips = rng.permutation(3), np.flatnonzero(rng.random(3) < 0.5)
    affine = volume.grid.affine.copy()
    for axis in flips:
        affine[:, 3] += affine[:, axis] * (volume.grid.shape[axis] - 1)
        affine[:, axis] *= -1
    voxels = np.flip(volume.voxels, flips).transpose(order)
    return Volume(voxels, Grid(voxels.shape, affine[:, [*order, 3]]))


def moved(volume, matrix):
    return volume and Volume(volume.voxels, Grid(volume.grid.shape, matrix @ volume.grid.affine))


@pytest.mark.parametrize("seed", range(3))
def test_the_axis_order_changes_nothing(seed, heart):
    rng = np.random.default_rng(seed)
    given = sketch.mask(TREES[seed]())
    first = name_mask(given, heart)
    second = name_mask(stored_otherwise(given, rng), heart and stored_otherwise(heart, rng))
    assert np.array_equal(second.labels.dense().at(first.labels.points), first.labels.values)
    assert [one.status for one in first.findings] == [one.status for one in second.findings]


@pytest.mark.parametrize("seed", range(3))
def test_a_turned_and_scaled_heart_keeps_its_names(seed, heart):
    rng = np.random.default_rng(seed)
    axis, matrix = rng.normal(size=3), np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(np.radians(15) * axis / np.linalg.norm(axis)).as_matrix()
    matrix[:3] = np.c_[matrix[:3, :3] * rng.uniform(0.9, 1.12), rng.uniform(-300, 300, 3)]
    given = sketch.mask(TREES[seed]())
    first, second = name_mask(given, heart), name_mask(moved(given, matrix), moved(heart, matrix))
    assert (first.labels.values == second.labels.values).mean() >= 0.9
    assert first.dominance == second.dominance


@pytest.mark.parametrize("spacing_mm", [0.35, 0.9])
def test_the_voxel_size_changes_no_name(spacing_mm):
    assert_named(name_mask(sketch.mask(sketch.right_dominant(), spacing_mm)), sketch.right_dominant())


@pytest.mark.parametrize("seed", range(6))
def test_any_mask_gets_a_consistent_answer(seed, heart):
    """Blobs, sheets and specks about the aortic root: no tree at all."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 12, 40], 3, p=[0.1, 0.2, 0.7]))
    noise = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0.5, 3, 3))
    grid = Grid.axial(shape, rng.uniform(0.4, 1.2, 3), sketch.at((-5, 35, -10))[0] - 15)
    given = Volume(noise >= np.quantile(noise, rng.uniform(0.92, 0.995)), grid)
    arteries = name_mask(given, heart)
    assert np.array_equal(arteries.labels.dense().voxels > 0, given.voxels)
    assert {one.segment for one in arteries.findings if one.sizes} == set(arteries.labels.values) - {Segment.OTHER}
    assert all(np.isfinite(line.points).all() and len(line.points) >= 2 for line in arteries.centerlines)
    assert len({line.vessel for line in arteries.centerlines}) == len(arteries.centerlines)
    assert arteries.notes


@pytest.mark.parametrize("dominance", [Dominance.RIGHT, Dominance.LEFT, Dominance.BALANCED])
def test_a_phantoms_true_lumen_gets_its_true_names(dominance):
    subject = Subject(np.random.default_rng(7), Traits(dominance=dominance, lesions=()))
    grid = Grid.around(subject.lumen.points, 0.6, margin_mm=4)
    segments = Volume(subject.segments(grid).numpy(), grid)
    coarse = Grid.around(subject.body.heart_box, 1.5)
    for heart in (Volume(subject.structures(coarse).numpy(), coarse), None):
        arteries = name_mask(segments, heart)
        truth = segments.voxels[tuple(arteries.labels.indices.T)]
        assert (arteries.labels.values == truth)[truth != Segment.OTHER].mean() >= 0.85
        assert arteries.dominance == dominance


def test_naming_a_mask_imports_nothing_heavy():
    code = "import sys, coronode.anatomy.arteries; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "skimage", "networkx", "matplotlib"} & set(modules)
