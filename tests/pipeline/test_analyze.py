"""The shipped weights on generated scans, from image to findings."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from coronode.core.analysis import Concern, Dominance
from coronode.core.geometry import Grid, SparseVolume, Volume
from coronode.core.refusal import Refusal
from coronode.core.segments import SEGMENTS, Segment, Structure
from coronode.models.loading import Models
from coronode.models.predictor import Predictor
from coronode.models.resampling import Resampler
from coronode.pipeline.analyze import analyze
from coronode.training.metrics import compare_masks
from coronode.training.phantoms import Graft, Lesion, Traits, generate

SHAPE = (160, 256, 256)
MAIN = {segment for segment in Segment if SEGMENTS[segment].is_main}


def found(analysis):
    return {finding.segment for finding in analysis.arteries.findings if finding.sizes}


def concerns(analysis):
    return {note.concern for note in analysis.notes}


def same_name_share(labels, other):
    names = other.at(labels.points)
    return (names == labels.values)[names > 0].mean()


def test_a_phantom_gets_its_heart_lumen_and_names(phantom, analysis):
    assert found(analysis) >= MAIN
    assert analysis.arteries.dominance is Dominance.RIGHT
    assert compare_masks(analysis.arteries.labels, SparseVolume.from_volume(phantom.segments)).dice > 0.8
    assert same_name_share(analysis.arteries.labels, phantom.segments) > 0.85
    for structure in Structure:
        points = phantom.heart.grid.to_patient(np.argwhere(phantom.heart.voxels == structure)[::50])
        assert (analysis.heart.at(points) == structure).mean() > 0.75
    assert concerns(analysis) <= {Concern.NOT_ASSESSABLE}


def test_the_centerlines_keep_to_the_arteries_among_veins_and_twigs(phantom, analysis):
    truth = KDTree(np.vstack([vessel.points for vessel in phantom.vessels]))
    traced = np.vstack([line.points for line in analysis.arteries.centerlines if not line.vessel.startswith("other")])
    assert (truth.query(traced)[0] < 2).mean() > 0.97


def test_a_clean_ostium_keeps_its_width_and_a_bifurcation_leaves_no_hole(phantom, analysis):
    left_main = next(vessel for vessel in phantom.vessels if vessel.name == "LM")
    sizes = next(finding.sizes for finding in analysis.arteries.findings if finding.segment is Segment.LM)
    assert sizes.min_diameter_mm > 0.8 * 2 * left_main.radii.min()
    overlay = KDTree(analysis.arteries.labels.points)
    for line in analysis.arteries.centerlines:
        if line.vessel in ("LAD", "Cx", "RCA"):
            assert overlay.query(line.points[line.diameters_mm > 1.5])[0].max() < phantom.ct.grid.spacing.max()
            assert np.isfinite(line.diameters_mm[:60]).all()


def test_a_smeared_rca_is_followed_and_the_smear_is_called_motion(models):
    phantom = generate(100_006, SHAPE, Traits(dominance=Dominance.RIGHT, lesions=(), motion_mm=9))
    analysis = analyze(phantom.ct, models)
    assert found(analysis) >= {Segment.P_RCA, Segment.M_RCA, Segment.D_RCA, Segment.R_PDA}
    assert any(note.concern is Concern.MOTION and "RCA" in note.text for note in analysis.notes)
    assert not [lesion for lesion in analysis.arteries.lesions if (lesion.stenosis_percent or 0) >= 50]


def test_axis_order_changes_nothing(phantom, analysis, models):
    ct = phantom.ct
    reorder = np.array([[0, -1, 0, ct.grid.shape[0] - 1], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    voxels = ct.voxels[::-1].transpose(2, 0, 1)
    other = analyze(Volume(voxels, Grid(voxels.shape, ct.grid.affine @ reorder)), models)
    assert found(other) == found(analysis)
    assert same_name_share(other.arteries.labels, analysis.arteries.labels.dense()) > 0.99


def test_a_turn_of_fifteen_degrees_hardly_changes_the_names(phantom, analysis, models):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec(np.array([0.6, 0, 0.8]) * 15, degrees=True).as_matrix()
    turned = analyze(Volume(phantom.ct.voxels, Grid(SHAPE, turn @ phantom.ct.grid.affine)), models)
    labels = replace(turned.arteries.labels, grid=phantom.ct.grid)
    assert found(turned) >= MAIN
    assert same_name_share(labels, analysis.arteries.labels.dense()) > 0.92


def test_a_scan_floored_at_0_hu_gives_the_same_main_vessels(phantom, analysis, models):
    floored = analyze(Volume(phantom.ct.voxels.clip(min=0) // 12 * 12, phantom.ct.grid), models)
    assert found(floored) >= MAIN
    assert compare_masks(floored.arteries.labels, analysis.arteries.labels).dice > 0.88


def rounding_to_bfloat16(predictor):
    """Where a CPU lacks it, torch's bfloat16 takes a hundred times as long. Rounding each layer gives its errors."""
    network = copy.deepcopy(predictor.network).bfloat16().float()
    for layer in network.modules():
        layer.register_forward_hook(lambda _, __, out: out.bfloat16().float() if torch.is_tensor(out) else None)
    return replace(predictor, network=network)


def test_float32_and_half_precision_agree(phantom, analysis, models):
    if models.lumen.precision is torch.float32:
        other = analyze(phantom.ct, replace(models, lumen=rounding_to_bfloat16(models.lumen)))
    else:
        other = analyze(phantom.ct, Models.load(None, "cpu", torch.float32))
    assert found(other) == found(analysis)
    assert compare_masks(other.arteries.labels, analysis.arteries.labels).dice >= 0.99


@pytest.mark.parametrize("fault", [torch.OutOfMemoryError, torch.AcceleratorError, RuntimeError])
def test_a_failing_gpu_gives_way_to_smaller_tiles_and_then_the_cpu(fault, phantom, models, caplog):
    tiles_tried = []

    class Failing(Predictor):
        def logits(self, *arguments):
            tiles_tried.append(self.plan.tile)
            raise fault("CUBLAS_STATUS_ALLOC_FAILED")

    class Reached(Predictor):
        def logits(self, *arguments):
            raise Refusal("the CPU took over")

    on_cpu = replace(models, coarse=Reached(**vars(models.coarse)))
    with pytest.raises(Refusal, match="the CPU took over"):
        analyze(phantom.ct, replace(models, lumen=Failing(**vars(models.lumen)), on_cpu=on_cpu))
    assert tiles_tried == [models.lumen.plan.tile, (64, 64, 64)]
    assert "CUBLAS_STATUS_ALLOC_FAILED" in caplog.text


def test_a_mirrored_heart_is_refused_as_such(phantom, models):
    with pytest.raises(Refusal, match="mirrored"):
        analyze(Volume(phantom.ct.voxels[:, :, ::-1], phantom.ct.grid), models)


def test_an_occlusion_and_a_stent_are_told_and_the_names_beyond_them_hold(models):
    lesions = (Lesion(Segment.M_RCA, 1, length_mm=10), Lesion(Segment.M_LAD, length_mm=18, stented=True))
    phantom = generate(100_002, (220, 320, 320), Traits(dominance=Dominance.RIGHT, lesions=lesions, motion_mm=0))
    analysis = analyze(phantom.ct, models)
    (lesion,) = analysis.arteries.lesions
    assert (lesion.segment, lesion.stenosis_range[1]) == (Segment.M_RCA, 100)
    assert [stent.segment for stent in analysis.arteries.stents] == [Segment.M_LAD]
    assert found(analysis) >= MAIN
    assert Concern.STENT in concerns(analysis)
    occlusion = next(centre for lesion, centre in phantom.lesions if lesion.narrowing == 1)
    assert np.linalg.norm(analysis.arteries.labels.points - occlusion, axis=1).min() > 1


@pytest.mark.parametrize(("seed", "kind"), [(100_003, Graft.VEIN), (2, Graft.VEIN), (4, Graft.THORACIC)])
def test_a_graft_is_noted_and_gets_no_coronary_name(models, seed, kind):
    phantom = generate(seed, SHAPE, Traits(dominance=Dominance.RIGHT, lesions=(), grafts=(kind,)))
    analysis = analyze(phantom.ct, models)
    graft = next(vessel for vessel in phantom.vessels if vessel.name == "graft")
    assert Concern.GRAFT in concerns(analysis)
    assert set(analysis.arteries.labels.dense().at(graft.points[:-60]).tolist()) <= {0, Segment.OTHER}


def test_a_poor_scan_says_so(models):
    phantom = generate(100_004, SHAPE, Traits(blood_hu=210, noise_hu=50))
    lowest = np.flatnonzero((phantom.heart.voxels == Structure.MYOCARDIUM).any(axis=(1, 2)))[0] + 20
    cut = Volume(phantom.ct.voxels[lowest:], phantom.ct.grid.part((lowest, 0, 0), (SHAPE[0] - lowest, *SHAPE[1:])))
    assert concerns(analyze(cut, models)) >= {Concern.LOW_CONTRAST, Concern.HIGH_NOISE, Concern.HEART_CUT_OFF}


def test_a_scan_without_contrast_is_refused(models):
    with pytest.raises(Refusal, match="no arterial contrast"):
        analyze(generate(100_005, (110, 128, 128), Traits(blood_hu=45)).ct, models)


def head(grid):
    radius = np.linalg.norm(np.moveaxis(np.indices(grid.shape), 0, -1) - np.array(grid.shape) / 2, axis=-1) * 1.5
    return np.select([radius < 70, radius < 77], [35, 1200], -1000)


@pytest.mark.parametrize(
    "draw",
    [
        lambda grid: np.full(grid.shape, -1000),
        lambda grid: np.full(grid.shape, 400),
        lambda grid: np.random.default_rng(0).normal(200, 300, grid.shape),
        head,
    ],
)
def test_a_scan_without_a_heart_is_refused(models, draw):
    grid = Grid.axial((110, 128, 128), 1.5, (0, 0, 0))
    with pytest.raises(Refusal, match="No heart"):
        analyze(Volume(draw(grid).astype(np.int16), grid), models)


def test_a_heart_is_found_in_a_much_larger_scan(phantom, analysis, models):
    grid = Grid.around(phantom.ct.grid.corners + np.array([30, 0, -80]), 1.4, margin_mm=130)
    wide = Volume(Resampler(phantom.ct, torch.device("cpu")).on(grid).numpy().astype(np.int16), grid)
    result = analyze(wide, models)
    heart = SparseVolume.from_volume(analysis.heart)
    assert (result.heart.at(heart.points) == heart.values).mean() > 0.9
    assert Concern.COARSE_VOXELS in concerns(result)
