"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal.

It needs fewer steps than Adam, which counts on a CPU, and half of Adam's state, which keeps checkpoints small.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.92
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
UPDATE_RMS = 0.2  # about Adam's, so that learning rates carry over


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    """A bias or a norm's scale counts as a matrix of one row, and does not decay."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                if weight.ndim > 1:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    update = _orthogonal(ahead.flatten(1))
                    weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * UPDATE_RMS * max(update.shape) ** 0.5)
                else:
                    weight.sub_(ahead / (ahead.square().mean().sqrt() + 1e-12), alpha=group["lr"] * 2 * UPDATE_RMS)
