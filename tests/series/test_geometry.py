"""Whatever the slices' orientation, order, tilt and spacing, each voxel lies where it lay in the patient."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from coronode.core.geometry import Grid, Volume
from coronode.series.writing import write_datasets
from tests.series.studies import assert_same, enhanced, loaded, noise, series

HU_PER_MM = np.array([7.0, -11.0, 13.0])


def ramp(grid):
    """A linear field, which interpolation keeps, so that any shift or mirror shows."""
    points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    return Volume(np.rint(1000 + points @ HU_PER_MM).astype(np.int16), grid)


def assert_in_place(scan, source, margin=0):
    points = scan.ct.grid.to_patient(np.moveaxis(np.indices(scan.ct.grid.shape), 0, -1))
    indices = source.to_index(points)
    inside = ((indices > margin - 0.01) & (indices < np.array(source.shape) - 0.99 - margin)).all(axis=-1)
    assert inside.sum() > 0.4 * np.prod(source.shape)
    np.testing.assert_allclose(scan.ct.voxels[inside], ramp(scan.ct.grid).voxels[inside], atol=1.01)
    directions = scan.ct.grid.affine[:3, :3] / scan.ct.grid.spacing
    np.testing.assert_allclose(directions.T @ directions, np.eye(3), atol=1e-9)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000), is_reversed=st.booleans(), is_enhanced=st.booleans())
def test_any_orientation_and_slice_order(tmp_path_factory, seed, is_reversed, is_enhanced):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=seed).as_matrix() * (-1.0 if is_reversed else 1.0, 0.4, 0.5)
    grid = Grid((34, 6, 8), affine)
    images = series(ramp(grid))
    np.random.default_rng(seed).shuffle(images)
    for number, image in enumerate(images):
        image.InstanceNumber = number // 3  # repeated, and in no order
    scan = loaded(tmp_path_factory.mktemp("dicom"), enhanced(images) if is_enhanced else images)
    assert scan.ct.grid.shape == grid.shape
    assert_in_place(scan, grid)
    np.testing.assert_allclose(
        [each.position for each in scan.slices], scan.ct.grid.to_patient([(k, 0, 0) for k in range(34)]), atol=1e-5
    )


@pytest.mark.parametrize(
    "signs", [(1, 1, 1), (-1, 1, -1), (1, -1, -1), (-1, 1, 1)], ids=["HFS", "FFS", "HFP", "reversed"]
)
def test_an_independent_reader_sees_the_same_volume(tmp_path, signs):
    volume = noise()
    volume.grid.affine[:3, :3] *= signs
    scan = loaded(tmp_path, series(volume))
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path)))
    np.testing.assert_array_equal(scan.ct.voxels, sitk.GetArrayFromImage(image))
    np.testing.assert_allclose(scan.ct.grid.to_patient((30, 2, 5)), image.TransformIndexToPhysicalPoint((5, 2, 30)))


@pytest.mark.parametrize("degrees", [-25, 3, 18])
def test_gantry_tilt_gives_an_upright_grid_that_holds_every_slice(tmp_path, degrees):
    affine = Grid.axial((40, 24, 10), (1, 0.5, 0.4), (5, -3, 8)).affine
    affine[:3, 1] = Rotation.from_euler("x", degrees, degrees=True).apply(affine[:3, 1])
    grid = Grid((40, 24, 10), affine)
    scan = loaded(tmp_path, series(ramp(grid)))
    assert_in_place(scan, grid, margin=np.array([0, 1, 0]))
    assert scan.ct.grid.contains(grid.corners).all()
    assert len(scan.slices) == scan.ct.grid.shape[0] == 40


@settings(max_examples=8, deadline=None, derandomize=True)
@given(missing=st.sets(st.integers(1, 62), min_size=1, max_size=15))
def test_missing_slices_are_interpolated_on_the_same_grid(tmp_path_factory, missing):
    grid = Grid.axial((64, 6, 8), (0.5, 0.4, 0.4), (0, 0, 0))
    images = [image for index, image in enumerate(series(ramp(grid))) if index not in missing]
    scan = loaded(tmp_path_factory.mktemp("dicom"), images)
    assert scan.ct.grid.shape == grid.shape
    assert_in_place(scan, grid)


def test_spacing_and_thickness_that_change_within_the_series(tmp_path):
    grid = Grid.axial((161, 6, 8), (0.25, 0.4, 0.4), (0, 0, 0))
    images = series(ramp(grid))
    thin, thick = images[:100:2], images[100::5]
    for image in thick:
        image.SliceThickness = 1.25
    scan = loaded(tmp_path, thin, thick)
    assert scan.ct.grid.shape == (81, 6, 8)
    assert_in_place(scan, grid)


def test_overlapping_slices_are_spaced_by_their_positions(tmp_path):
    volume = noise(100, step_mm=0.33)
    assert_same(loaded(tmp_path, series(volume, SliceThickness=0.67, SpacingBetweenSlices=0.67)).ct, volume)


def test_rounded_positions_and_orientations_blur_nothing(tmp_path):
    volume = noise(57, step_mm=0.625)
    images = series(volume)
    for index, image in enumerate(images):
        image.ImagePositionPatient[2] = f"{image.ImagePositionPatient[2]:.1f}"
        image.ImageOrientationPatient[1] = index % 2 * 0.000001
    assert_same(loaded(tmp_path, images).ct, volume)


def test_decimal_commas_are_read(tmp_path):
    volume = noise()
    for path in write_datasets(series(volume), tmp_path):
        path.write_bytes(path.read_bytes().replace(b"0.4\\0.5", b"0,4\\0,5"))
    assert_same(loaded(tmp_path).ct, volume)
