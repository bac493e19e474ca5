import numpy as np
import torch
from scipy.spatial import KDTree

from coronode.anatomy.chambers import Chambers
from coronode.anatomy.field import Field
from coronode.anatomy.frame import HeartFrame
from coronode.anatomy.proposal import Search
from coronode.core.geometry import Volume
from coronode.models.plan import Task
from coronode.training.judging import Marked, batches_of, score_judge
from coronode.training.learner import Learner, untrained
from coronode.training.presets import SLIM
from tests.anatomy import sketch

CPU = torch.device("cpu")


def test_the_judge_learns_which_proposed_paths_are_arteries():
    arteries = sketch.right_dominant()
    vein = sketch.tube(1.0, 1.6, (5, -25, 57), (9, -33, 35), (11, -37, 12), (12, -34, -9))
    maps = sketch.lumen_map(arteries, veins={"middle": vein})
    ct = Volume(np.zeros(maps.lumen.grid.shape, np.int16), maps.lumen.grid)
    frame = HeartFrame.from_chambers(Chambers.from_labels(sketch.heart()))
    proposal = Search(maps, Field(maps.lumen), frame, ct, 400).propose()
    is_artery = KDTree(np.vstack([one.points for one in arteries.values()])).query(proposal.tree.points)[0] < 1.5
    assert (~is_artery).sum() > 30
    marked = [Marked(proposal, 3.0 * is_artery)]

    torch.manual_seed(0)
    learner = Learner(Task.JUDGE, SLIM[Task.JUDGE], untrained(Task.JUDGE, SLIM[Task.JUDGE].plan), CPU)
    before, batches = score_judge(learner.predictor(), marked), batches_of(marked, 8, CPU, np.random.default_rng(0))
    for step in range(80):
        learner.learn(batches, step, step / 80)
    assert score_judge(learner.predictor(), marked)["dice"] > 0.985 > before["dice"]
