import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from coronode.core.analysis import Dominance
from coronode.core.geometry import Grid, SparseVolume
from coronode.core.segments import Segment, Structure
from coronode.training.phantoms import Graft, LeftOrigin, Lesion, Traits, generate
from coronode.training.phantoms.scanner import Motion, Reconstruction
from coronode.training.phantoms.subject import Subject
from coronode.training.phantoms.tubes import Tubes

SMALL = (40, 50, 50)


def subject(seed, **traits):
    return Subject(np.random.default_rng(seed), Traits(**traits))


def segments_of(vessels):
    return set(np.concatenate([vessel.segments for vessel in vessels]).tolist())


def test_a_seed_gives_the_same_scan_and_another_seed_another():
    first, again, other = (generate(seed, SMALL).ct.voxels for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.abs(first - other).mean() > 30


@pytest.mark.parametrize(
    ("dominance", "inferior"),
    [
        (Dominance.RIGHT, {Segment.R_PDA, Segment.R_PLB}),
        (Dominance.LEFT, {Segment.L_PDA, Segment.L_PLB}),
        (Dominance.BALANCED, {Segment.R_PDA, Segment.L_PLB}),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_dominance_decides_the_inferior_branches(seed, dominance, inferior):
    found = segments_of(subject(seed, dominance=dominance, ramus=seed == 0).coronaries.vessels)
    assert found & {Segment.R_PDA, Segment.R_PLB, Segment.L_PDA, Segment.L_PLB} == inferior
    assert (Segment.RI in found) == (seed == 0)


def test_variants_can_be_pinned():
    vessels = subject(
        4, side_branches=False, left_origin=LeftOrigin.NO_LEFT_MAIN, grafts=tuple(Graft)
    ).coronaries.vessels
    assert not segments_of(vessels) & {Segment.LM, Segment.D1, Segment.OM1}
    assert [vessel.name for vessel in vessels].count("graft") == 2


@pytest.mark.parametrize(
    ("segment", "neighbours"),
    [
        (Segment.LM, [Structure.AORTA]),
        (Segment.M_LAD, [Structure.MYOCARDIUM, Structure.RV]),
        (Segment.P_CX, [Structure.MYOCARDIUM, Structure.LA]),
        (Segment.M_RCA, [Structure.RA, Structure.RV]),
        (Segment.R_PDA, [Structure.MYOCARDIUM, Structure.RV]),
    ],
)
def test_arteries_lie_in_their_grooves(phantom, segment, neighbours):
    points = phantom.segments.grid.to_patient(np.argwhere(phantom.segments.voxels == segment))
    for structure in neighbours:
        chamber = phantom.heart.grid.to_patient(2 * np.argwhere(phantom.heart.voxels[::2, ::2, ::2] == structure))
        assert np.median(KDTree(chamber).query(points)[0]) < 15
    assert (phantom.heart.at(points) > Structure.MYOCARDIUM).mean() < 0.1


def test_the_truth_lies_on_bright_lumen(phantom):
    aorta = np.median(phantom.ct.voxels[phantom.heart.voxels == Structure.AORTA])
    assert np.median(phantom.ct.at(SparseVolume.from_volume(phantom.segments).points)) > 0.45 * aorta


def test_a_lesion_narrows_as_much_as_it_says():
    rca = subject(5, lesions=(Lesion(Segment.M_RCA, 0.7),)).coronaries.named("RCA")
    narrowing = 1 - rca.radii / rca.healthy_radii
    assert narrowing.max() == pytest.approx(0.7)
    assert rca.segments[narrowing.argmax()] == Segment.M_RCA


@pytest.mark.parametrize("radius", [0.3, 0.5, 1, 2.4])
def test_a_drawn_tube_has_its_true_area(radius):
    grid = Grid.axial((40, 40, 40), 0.5, (-10, -10, -10))
    direction = np.array([0.21, 0.13, 1])
    filled, _ = Tubes.of([(np.outer(np.arange(-12, 12, 0.25), direction), radius, 1)]).draw(grid)
    area = filled.sum().item() * grid.voxel_mm3 / (20 * np.linalg.norm(direction))
    assert area == pytest.approx(np.pi * radius**2, rel=0.06)


def test_motion_smears_an_artery_but_keeps_its_iodine():
    grid = Grid.axial((4, 96, 96), 0.5, (-24, -24, 0))
    _, artery = Tubes.of([(np.outer(np.arange(-3, 5, 0.25), (0, 0, 1)), 1.5, 400)]).draw(grid)
    smeared = Motion(np.zeros(3), 40, 10, 0.3, 0, 1).apply(artery, grid)
    assert smeared.max() < 0.7 * artery.max()
    assert smeared.min() < -20
    assert smeared.sum().item() == pytest.approx(artery.sum().item(), rel=0.02)


def test_noise_has_the_stated_deviation():
    grid = Grid.axial((48, 64, 64), 0.5, (0, 0, 0))
    rng = np.random.default_rng(0)
    noisy = Reconstruction.draw(rng, 30, 0.4).apply(torch.zeros(grid.shape), grid, rng)
    assert noisy.std().item() == pytest.approx(30, rel=0.08)
