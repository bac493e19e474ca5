"""Scores one network on a whole scan, run as the analysis runs it, but without the tracing that follows."""

from dataclasses import asdict

import numpy as np

from coronode.core.geometry import SparseVolume, Volume, Voxels
from coronode.core.refusal import Refusal
from coronode.models.heart import find_heart, outline_heart
from coronode.models.lumen import find_lumen
from coronode.models.plan import Task
from coronode.models.predictor import Predictor
from coronode.models.resampling import Resampler
from coronode.training.examples import Example, labels_on, share_on
from coronode.training.metrics import compare_masks, defined_mean, structure_dice

Scores = dict[str, float]  # always with "dice", by which checkpoints are ranked

MOSTLY_LUMEN = 0.5


def validate(task: Task, predictor: Predictor, example: Example) -> Scores:
    ct = Resampler(example.ct, predictor.device)
    if task is Task.LUMEN:
        return _score_lumen(predictor, ct, example)
    found = _heart_labels(task, predictor, ct, example)
    by_structure = {each.name.lower(): dice for each, dice in structure_dice(found, example.heart.voxels).items()}
    return {"dice": defined_mean(list(by_structure.values())), **by_structure}


def mean_scores(cases: list[Scores]) -> Scores:
    return {name: defined_mean([case[name] for case in cases]) for name in cases[0]}


def _score_lumen(predictor: Predictor, ct: Resampler, example: Example) -> Scores:
    grid = example.ct.grid
    lumen = find_lumen(predictor, ct, grid, example.heart, example.blood_hu).lumen
    mask = (share_on(grid, lumen, predictor.device) >= MOSTLY_LUMEN).cpu().numpy()
    return asdict(compare_masks(SparseVolume.from_volume(Volume(mask, grid)), example.lumen))


def _heart_labels(task: Task, predictor: Predictor, ct: Resampler, example: Example) -> Voxels:
    """On the truth's grid. A network that finds no heart scores 0."""
    grid = example.heart.grid
    try:
        if task is Task.HEART_COARSE:
            heart = find_heart(predictor, ct, example.ct.grid)
        else:
            heart = outline_heart(predictor, ct, example.heart, example.blood_hu)
    except Refusal:
        return np.zeros(grid.shape, np.uint8)
    return labels_on(grid, heart)
