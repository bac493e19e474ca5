"""The line that is read for the second time."""

from dataclasses import fields

import numpy as np
import pytest

from coronode.anatomy.recentring import read_twice
from coronode.core.curves import norm, stiffen
from coronode.core.reading import Reading

ALONG = np.arange(-30, 30, 0.5)
AT_THE_PLAQUE = np.abs(ALONG) < 4
SWERVING = np.c_[ALONG, 1.2 * np.exp(-((ALONG / 2) ** 2)), 0 * ALONG]


def reading_of(line, diameter_mm, at_the_plaque):
    said = {
        field.name: at_the_plaque.get(field.name, 0) * np.resize(AT_THE_PLAQUE, len(line)) for field in fields(Reading)
    }
    said |= {"centres": line, "vessel": np.ones(len(line)), "healthy_diameters_mm": np.full(len(line), diameter_mm)}
    return Reading(**said)


def twice(line, diameter_mm, at_the_plaque):
    """The reader sees the plaque only the first time."""
    seen = iter([at_the_plaque, {}])
    return read_twice([line], lambda lines: [reading_of(lines[0], diameter_mm, next(seen))])[0]


def read_again(line, diameter_mm, **at_the_plaque):
    return twice(line, diameter_mm, at_the_plaque)[0]


def test_calcium_that_the_line_was_moved_out_of_still_counts():
    line, reading = twice(SWERVING, 3, {"calcium": 0.9})
    assert line[reading.calcium >= 0.5, 0][[0, -1]] == pytest.approx([-3.5, 3.5], abs=0.6)


@pytest.mark.parametrize("plaque", [{"calcium": 0.9}, {"narrowings": 0.5}])
def test_it_keeps_to_the_vessels_axis_through_plaque(plaque):
    assert read_again(SWERVING, 3, **plaque)[:, 1].max() < 0.6


@pytest.mark.parametrize(("diameter_mm", "plaque"), [(3, {}), (1.8, {"calcium": 0.9})], ids=["healthy", "small"])
def test_it_keeps_a_kink_elsewhere(diameter_mm, plaque):
    assert read_again(SWERVING, diameter_mm, **plaque)[:, 1].max() > 1.1


def test_it_stays_in_a_diseased_vessel_that_curves_round_the_heart():
    radius_mm = 15
    arc = radius_mm * np.c_[np.cos(ALONG / radius_mm), np.sin(ALONG / radius_mm), 0 * ALONG]
    assert np.abs(norm(read_again(arc, 3, calcium=0.9)) - radius_mm).max() < 0.9  # as the reader is tested


@pytest.mark.parametrize("seed", range(5))
def test_stiffening_leaves_a_straight_line_and_moves_with_the_points(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 60))
    reaches, straight = rng.uniform(0, 12, count), np.arange(count)[:, None] * rng.normal(size=3) + rng.normal(size=3)
    bent = rng.normal(size=(count, 3))
    assert stiffen(straight + bent, reaches) == pytest.approx(straight + stiffen(bent, reaches), abs=1e-6)
