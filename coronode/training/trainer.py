"""Trains one network for a set number of minutes, and carries on from its checkpoint after a stop."""

import json
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from coronode.models import weights
from coronode.models.device import fastest_precision
from coronode.models.plan import Task
from coronode.models.unet import UNet
from coronode.training import losses, phantom_samples
from coronode.training.optimizer import Muon
from coronode.training.phantom_samples import Sample
from coronode.training.presets import SLIM

log = logging.getLogger(__name__)

CHECKPOINT_EVERY_S = 60
WARM_UP_STEPS = 30
DECAY_SHARE = 0.7  # The learning rate falls to nothing over this last part of the time.
VALIDATION_SEED = 999_999
VALIDATION_SAMPLES = 32


@dataclass(frozen=True)
class Run:
    task: Task
    folder: Path
    minutes: float
    seed: int
    start_from: Path | None
    device: torch.device
    command: str


def train(run: Run) -> dict[str, Any]:
    preset = SLIM[run.task]
    torch.manual_seed(run.seed)
    history: list[dict[str, Any]] = []
    if run.start_from:
        network, card = weights.load(run.start_from, run.task)
        history = card.training
    else:
        network = UNet(preset.plan.architecture)
        for head in network.heads:
            torch.nn.init.constant_(head.bias, -4 if run.task is Task.LUMEN else 0)
    network.to(run.device, memory_format=torch.channels_last_3d)
    optimizer = Muon(network.parameters(), preset.learning_rate, preset.weight_decay)
    checkpoint = run.folder / f"{run.task}.checkpoint"
    step, seconds = _resume(checkpoint, network, optimizer) if checkpoint.exists() else (0, 0.0)
    loss_of = losses.lumen_loss if run.task is Task.LUMEN else losses.heart_loss
    precision = fastest_precision(run.device)
    started, recent, saved_at = time.monotonic() - seconds, [], seconds
    with run.device:
        stream = phantom_samples.samples(run.task, preset.plan, preset.crop, np.random.default_rng([run.seed, step]))
        while (progress := seconds / (60 * run.minutes)) < 1:
            images, targets = _batch(stream, preset.batch)
            for group in optimizer.param_groups:
                group["lr"] = preset.learning_rate * min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE)
            with torch.autocast(run.device.type, torch.bfloat16, enabled=precision is torch.bfloat16):
                finest, *coarser = network(images)
            loss = loss_of(finest, targets)
            deep = sum(loss_of(logits, targets) for logits in coarser) / len(coarser)
            optimizer.zero_grad()
            (loss + 0.5 * losses.supervision_weight(progress) * deep).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
            optimizer.step()
            step, seconds = step + 1, time.monotonic() - started
            recent.append(loss.item())
            if seconds - saved_at > CHECKPOINT_EVERY_S:
                _save(checkpoint, network, optimizer, step, seconds)
                log.info(
                    "%s: %.1f of %g min, step %d, loss %.4f", run.task, seconds / 60, run.minutes, step, np.mean(recent)
                )
                saved_at, recent = seconds, []
    record = {"command": run.command, "seed": run.seed, "data": "phantoms", "steps": step, "device": run.device.type}
    weights.save(run.folder, run.task, network, preset.plan, [*history, record], {})
    checkpoint.unlink(missing_ok=True)
    return record


def _batch(stream: Iterator[Sample], size: int) -> tuple[Tensor, Tensor]:
    images, targets = zip(*islice(stream, size), strict=True)
    return torch.stack(images), torch.stack(targets)


def _save(path: Path, network: UNet, optimizer: Muon, step: int, seconds: float) -> None:
    momenta = {f"momentum/{n}": optimizer.state[p]["momentum"].bfloat16() for n, p in network.named_parameters()}
    tensors = {name: value.cpu().contiguous() for name, value in (network.state_dict() | momenta).items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    weights.write_whole(path, safetensors.torch.save(tensors, {"clock": json.dumps([step, seconds])}))


def _resume(path: Path, network: UNet, optimizer: Muon) -> tuple[int, float]:
    tensors = safetensors.torch.load_file(path)
    for name, parameter in network.named_parameters():
        optimizer.state[parameter]["momentum"] = tensors.pop(f"momentum/{name}").to(parameter)
    network.load_state_dict(tensors)
    with safetensors.safe_open(path, "pt") as file:
        step, seconds = json.loads(file.metadata()["clock"])
    return step, seconds
