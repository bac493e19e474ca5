import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from coronode.core.geometry import Grid, Volume
from coronode.models.resampling import Resampler

CPU = torch.device("cpu")
SLOPE = np.array([3.0, -5, 7])


def points_of(grid):
    return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    order=st.permutations(range(3)),
    steps=st.tuples(*[st.sampled_from([-1.2, -0.7, 0.6, 1.0])] * 3),
    degrees=st.sampled_from([0, 0, 12, 45]),
    spacing=st.sampled_from([0.5, 2.0]),
)
def test_a_ramp_is_read_at_the_same_patient_positions_however_it_is_stored(order, steps, degrees, spacing):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(np.array([0.6, 0, 0.8]) * degrees, degrees=True).as_matrix()[:, order] * steps
    affine[:3, 3] = -affine[:3, :3] @ (32, 30, 31)
    stored = Grid((64, 60, 62), affine)
    wanted = Grid.axial((4, 5, 6), spacing, (-4.1, -3.3, -2))
    read = Resampler(Volume(points_of(stored) @ SLOPE, stored), CPU).on(wanted)
    assert read.numpy() == pytest.approx(points_of(wanted) @ SLOPE, abs=0.4)


@pytest.mark.parametrize(("lowest", "outside"), [(-1024, -1000), (0, 0)])
def test_beyond_the_scan_lies_air_unless_the_scan_has_none(lowest, outside):
    ct = Volume(np.full((9, 9, 9), lowest, np.int16), Grid.axial((9, 9, 9), 1, (0, 0, 0)))
    assert (Resampler(ct, CPU).on(Grid.axial((2, 2, 2), 1, (50, 0, 0))) == outside).all()
