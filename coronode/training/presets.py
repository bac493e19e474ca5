"""The networks that can be trained, each with its recipe."""

from dataclasses import dataclass

from coronode.core.geometry import Shape
from coronode.core.segments import Structure
from coronode.models.plan import Architecture, Block, Plan, Skip, Task, Window

WINDOWS = (Window(0, 1600, by_blood=True), Window(-400, 200))
CLASSES = len(Structure) + 1


@dataclass(frozen=True)
class Preset:
    plan: Plan
    crop: Shape
    batch: int
    learning_rate: float = 5e-3
    weight_decay: float = 0.04


SLIM = {
    Task.HEART_COARSE: Preset(
        Plan(Architecture(2, CLASSES, (16, 32, 64), (32, 32, 64), (1, 2, 2), fold=2), 5.0, WINDOWS, (128, 128, 128)),
        crop=(48, 56, 56),
        batch=2,
    ),
    Task.HEART_FINE: Preset(
        Plan(
            Architecture(2, CLASSES, (16, 32, 64, 96), (32, 48, 64, 96), (1, 2, 2, 2), Block.RESIDUAL, fold=2),
            2.0,
            WINDOWS,
            (128, 128, 128),
        ),
        crop=(64, 80, 80),
        batch=2,
    ),
    Task.LUMEN: Preset(
        Plan(
            Architecture(2, 2, (16, 32, 64), (16, 32, 64), (3, 3, 3), Block.DENSE_RESIDUAL, Skip.LCT, fold=2),
            0.5,
            WINDOWS,
            (144, 144, 144),
        ),
        crop=(64, 64, 64),
        batch=3,
    ),
}
