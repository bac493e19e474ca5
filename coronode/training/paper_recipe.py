"""The loss and the learning rate of Wang et al. (2023): Eq. 4 and Table 2."""

from torch import Tensor
from torch.nn import functional

from coronode.training.presets import PAPER_EPOCHS

TENTH_AT_EPOCHS = (100, 160)


def rate_share(progress: float) -> float:
    return 0.1 ** sum(progress * PAPER_EPOCHS >= epoch for epoch in TENTH_AT_EPOCHS)


def dice_loss(logits: Tensor, target: Tensor) -> Tensor:
    """A coarser level is first enlarged to the target's size. The ones keep a batch without lumen defined."""
    chances = logits.float().sigmoid()
    if chances.shape != target.shape:
        chances = functional.interpolate(chances, target.shape[2:], mode="trilinear")
    return 1 - (2 * (chances * target).sum() + 1) / (chances.sum() + target.sum() + 1)
