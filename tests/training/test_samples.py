"""However a sample is turned, scaled and mirrored, its target lies on what its image shows."""

from itertools import islice

import numpy as np
import torch

from coronode.core.geometry import SparseVolume, Volume
from coronode.models.plan import Task
from coronode.training.presets import SLIM
from coronode.training.site import preparing
from coronode.training.site.cache import Prepared
from coronode.training.site.samples import samples
from coronode.training.site.truth import Truth

CPU = torch.device("cpu")


def drawn(scan, task, folder):
    scan.save(folder)
    stream = samples([folder], task, SLIM[task].plan, (24, 32, 40), CPU, np.random.default_rng(0))
    return map(torch.stack, zip(*islice(stream, 10), strict=True))


def test_the_lumen_is_where_the_image_is_bright_and_the_course_runs_in_it(patients, tmp_path):
    phantom = patients[0]
    lumen = SparseVolume.from_volume(phantom.segments)
    ct = Volume((phantom.segments.voxels > 0) * np.int16(400), lumen.grid)
    images, targets = drawn(Prepared(ct, 400, phantom.heart, lumen, preparing._axis(lumen)), Task.LUMEN, tmp_path)
    assert np.corrcoef(images[:, 0].flatten(), targets[:, 0].flatten())[0, 1] > 0.95
    on_course = targets[:, 1] > 0.9
    assert on_course.sum() > 200
    assert targets[:, 0][on_course].mean() > 0.7


def test_each_structure_is_where_the_image_has_its_value(patients, tmp_path):
    heart = patients[0].heart
    ct = Volume(heart.voxels * np.int16(100), heart.grid)
    scan = preparing.for_heart(ct, Truth(heart=heart), Task.HEART_FINE, SLIM[Task.HEART_FINE].plan, CPU)
    images, targets = drawn(scan, Task.HEART_FINE, tmp_path)
    assert np.corrcoef(images[:, 0].flatten(), targets.flatten())[0, 1] > 0.95
