"""The networks that can be trained, each with its recipe."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from coronode.core.geometry import Shape
from coronode.core.lumen import EVIDENCE_COLUMNS
from coronode.core.segments import Structure
from coronode.models.plan import Architecture, Block, Family, Plan, Skip, Task, Window
from coronode.models.section_net import OUTPUT_WIDTHS
from coronode.models.straightening import SIDE

WINDOWS = (Window(0, 1600, by_blood=True), Window(-400, 200))
PAPER_WINDOW = Window(-260, 760)
NO_WINDOW = Window(-1024, 3071)  # all that a CT holds
CLASSES = len(Structure) + 1
LUMEN_WIDTHS = (16, 32, 64, 80)
COMPARISON_WIDTHS = (16, 32, 64, 128, 256)
PAPER_EPOCHS = 180
VESSEL = (128, SIDE, SIDE)  # sections, and their pixels

TABLE_5 = {
    "3D-UNet": (Block.PLAIN, Skip.PLAIN),
    "SA-UNet": (Block.PLAIN, Skip.SELF_ATTENTION),
    "LCT-UNet": (Block.PLAIN, Skip.LCT),
    "R-UNet": (Block.RESIDUAL, Skip.PLAIN),
    "DR-UNet": (Block.DENSE_RESIDUAL, Skip.PLAIN),
    "DR-LCT-UNet": (Block.DENSE_RESIDUAL, Skip.LCT),
}


class Recipe(StrEnum):
    """The optimizer, its schedule and the loss."""

    SLIM = "slim"
    PAPER = "paper"


@dataclass(frozen=True)
class Preset:
    plan: Plan
    crop: Shape
    batch: int
    learning_rate: float = 5e-3
    weight_decay: float = 0.04
    recipe: Recipe = Recipe.SLIM
    deep_supervision: bool = True

    def with_architecture(self, **changes: Any) -> Self:
        return replace(self, plan=replace(self.plan, architecture=replace(self.plan.architecture, **changes)))

    def with_family(self, family: Family) -> Self:
        """A comparison network sees one crop at a time, also in use, since UNETR's input has a fixed size."""
        shape, widths = self.plan.architecture, COMPARISON_WIDTHS
        architecture = Architecture(shape.inputs, shape.outputs, widths, widths, (), family=family)
        return replace(self, plan=replace(self.plan, architecture=architecture, tile=self.crop), deep_supervision=False)

    def without_window(self) -> Self:
        return replace(self, plan=replace(self.plan, windows=(NO_WINDOW,))).with_architecture(inputs=1)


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
            Architecture(2, 3, LUMEN_WIDTHS, LUMEN_WIDTHS, (3, 3, 3, 3), Block.DENSE_RESIDUAL, Skip.LCT, fold=2),
            0.6,
            WINDOWS,
            (96, 288, 288),
            marks_veins=True,
        ),
        crop=(80, 80, 80),
        batch=2,
    ),
    Task.READER: Preset(
        Plan(
            Architecture(2, sum(OUTPUT_WIDTHS), (24, 48, 64), (128,), (), family=Family.SECTIONS), 0.4, WINDOWS, VESSEL
        ),
        crop=VESSEL,
        batch=16,
        learning_rate=4e-3,
        deep_supervision=False,
    ),
    Task.JUDGE: Preset(
        # It takes no image, so the spacing is that of a path's nodes.
        Plan(Architecture(EVIDENCE_COLUMNS, 2, (32,), (), (), family=Family.PATHS), 1.0, (), (1, 1, 1)),
        crop=(2, 2, 2),
        batch=32,
        learning_rate=3e-3,
        weight_decay=0.2,
        deep_supervision=False,
    ),
}

PAPER = Preset(
    Plan(
        Architecture(
            1, 1, (16, 32, 64, 128), (32, 64, 128, 256), (2, 3, 3, 3), Block.DENSE_RESIDUAL, Skip.LCT, batch_norm=False
        ),
        0.45,
        (PAPER_WINDOW,),
        (16, 512, 512),
    ),
    crop=(16, 512, 512),
    batch=3,
    learning_rate=1e-5,
    weight_decay=5e-4,
    recipe=Recipe.PAPER,
)
