from math import isnan

import numpy as np
import pytest
import torch
from monai import metrics as monai
from scipy import ndimage

from coronode.core.geometry import Grid, SparseVolume, Volume
from coronode.core.segments import Segment, Structure
from coronode.training.metrics import centerline_dice, compare_masks, structure_dice
from coronode.training.naming_metrics import Naming, score_naming

SPACING = (0.9, 0.4, 0.6)


def sparse(voxels):
    return SparseVolume.from_volume(Volume(voxels, Grid.axial(voxels.shape, SPACING, (5, -7, 30))))


def lines(*stretches):
    """Each is (value, row, first slice, last slice)."""
    voxels = np.zeros((50, 40, 9), np.uint8)
    for value, row, first, last in stretches:
        voxels[first : last + 1, row, 4] = value
    return voxels


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("seed", range(5))
def test_the_measures_agree_with_monai(seed):
    fields = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 20, 24, 28)), (0, 2, 2, 2))
    found, truth = fields[0] + fields[1] > 0.08, fields[0] > 0.03
    pair = [torch.from_numpy(mask)[None, None].float() for mask in (found, truth)]
    counts, in_mm = monai.get_confusion_matrix(*pair), {"include_background": True, "spacing": SPACING}
    expected = {
        "dice": monai.compute_dice(*pair),
        "recall": monai.compute_confusion_matrix_metric("recall", counts),
        "precision": monai.compute_confusion_matrix_metric("precision", counts),
        "assd_mm": monai.compute_average_surface_distance(*pair, symmetric=True, **in_mm),
        "hausdorff_mm": monai.compute_hausdorff_distance(*pair, **in_mm),
        "hd95_mm": monai.compute_hausdorff_distance(*pair, percentile=95, **in_mm),
    }
    ours = vars(compare_masks(sparse(found), sparse(truth)))
    assert ours == pytest.approx({name: value.item() for name, value in expected.items()}, rel=1e-5)


def test_a_line_that_stops_halfway():
    found, truth = sparse(lines((1, 5, 0, 9))), sparse(lines((1, 5, 0, 19)))
    scores = compare_masks(found, truth)
    assert (scores.dice, scores.recall, scores.precision) == pytest.approx((2 / 3, 0.5, 1))
    assert scores.hausdorff_mm == pytest.approx(10 * 0.9)
    assert scores.assd_mm == pytest.approx(sum(range(11)) * 0.9 / 30)
    assert centerline_dice(found, truth) == pytest.approx(2 / 3)


def test_centerline_dice_ignores_thickness():
    line = lines((1, 20, 5, 44)) > 0
    thin, thick = (ndimage.binary_dilation(line, np.ones((1, side, side))) for side in (3, 7))
    assert compare_masks(sparse(thin), sparse(thick)).dice == pytest.approx(2 * 9 / (9 + 49))
    assert centerline_dice(sparse(thin), sparse(thick)) == 1


def test_finding_nothing_scores_zero_and_has_no_distance():
    nothing, truth = sparse(lines()), sparse(lines((1, 5, 0, 19)))
    scores = compare_masks(nothing, truth)
    assert scores.dice == scores.recall == centerline_dice(nothing, truth) == 0
    assert all(map(isnan, (scores.precision, scores.assd_mm, scores.hausdorff_mm, scores.hd95_mm)))
    naming = score_naming([Naming.of(nothing, truth)])
    assert (naming.sensitivity, naming.coverage, naming.accuracy) == (0, 0, 15 / 16)


def test_each_structure_has_its_own_dice():
    found, truth = lines((1, 5, 0, 9), (3, 5, 10, 19), (7, 9, 0, 4)), lines((1, 5, 0, 19), (2, 7, 0, 9))
    dice = structure_dice(found, truth)
    assert (dice[Structure.MYOCARDIUM], dice[Structure.LA]) == pytest.approx((2 / 3, 0))
    assert isnan(dice[Structure.PULMONARY_ARTERY])


def test_presence_overlap_and_confusion_of_a_known_naming():
    """pLAD ends 5 of 20 voxels early, the ramus is taken for D1, and OM1 is missed."""
    truth = lines(
        (Segment.P_LAD, 2, 0, 19), (Segment.M_LAD, 2, 20, 39), (Segment.RI, 15, 0, 9), (Segment.OM1, 30, 0, 9)
    )
    found = lines((Segment.P_LAD, 3, 0, 14), (Segment.M_LAD, 3, 15, 39), (Segment.D1, 15, 0, 9))
    naming = Naming.of(sparse(found), sparse(truth))
    cells = {tuple(at): naming.confusion[tuple(at)] for at in np.argwhere(naming.confusion).tolist()}
    assert cells == {(6, 6): 15, (6, 7): 5, (7, 7): 20, (17, 9): 10, (12, 0): 10}
    expected = {"precision": 2 / 3, "sensitivity": 2 / 4, "accuracy": 13 / 16, "f1": 4 / 7}
    assert vars(score_naming([naming])) == pytest.approx(expected | {"overlap": (0.75 + 1) / 2, "coverage": 3 / 4})
    perfect = Naming.of(sparse(truth), sparse(truth))
    ramus = score_naming([naming, perfect], [Segment.RI])
    assert (ramus.precision, ramus.sensitivity, ramus.overlap) == (1, 0.5, 1)
