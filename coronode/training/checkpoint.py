"""What a stopped run needs to carry on, and the best weights that it has had. Both are safetensors."""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from coronode.core.refusal import Refusal
from coronode.models.weights import write_whole
from coronode.training.journal import Journal
from coronode.training.learner import Learner
from coronode.training.validation import Scores

CHECKPOINT_VERSION = 1


class Checkpoint:
    """`identity` is all that must stay the same for a run to be the same run."""

    def __init__(self, stem: Path, identity: dict[str, Any]) -> None:
        self._latest, self._best = stem.with_suffix(".checkpoint"), stem.with_suffix(".best")
        self._identity = json.loads(json.dumps({"version": CHECKPOINT_VERSION, **identity}))

    def exists(self) -> bool:
        return self._latest.exists()

    def save(self, learner: Learner, journal: Journal) -> None:
        """Muon's momentum is kept in half precision, so that a slim network's checkpoint stays under 16 MB."""
        optimizer = {
            f"{index}/{key}": value.bfloat16() if key == "momentum" else value
            for index, state in learner.optimizer.state_dict()["state"].items()
            for key, value in state.items()
        }
        self._write(self._latest, learner.network.state_dict() | optimizer, asdict(journal))

    def resume(self, learner: Learner) -> Journal:
        tensors, journal = self._read(self._latest)
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for index, key in [name.split("/") for name in tensors if "/" in name]:
            state[int(index)][key] = tensors.pop(f"{index}/{key}")
        learner.network.load_state_dict(tensors)
        learner.optimizer.load_state_dict(learner.optimizer.state_dict() | {"state": state})
        return Journal(**journal)

    def keep_if_best(self, network: nn.Module, step: int, scores: Scores) -> None:
        if not self._best.exists() or scores["dice"] >= self._read(self._best)[1][1]["dice"]:
            self._write(self._best, network.state_dict(), [step, scores])

    def restore_best(self, network: nn.Module) -> tuple[int, Scores]:
        tensors, (step, scores) = self._read(self._best)
        network.load_state_dict(tensors)
        return step, scores

    def remove(self) -> None:
        for path in self._latest, self._best:
            path.unlink(missing_ok=True)

    def _write(self, path: Path, tensors: dict[str, Tensor], notes: Any) -> None:
        metadata = {"identity": json.dumps(self._identity), "notes": json.dumps(notes)}
        write_whole(path, safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()}, metadata))

    def _read(self, path: Path) -> tuple[dict[str, Tensor], Any]:
        try:
            with safetensors.safe_open(path, "pt") as file:
                identity, notes = (json.loads((file.metadata() or {})[key]) for key in ("identity", "notes"))
            tensors = safetensors.torch.load_file(path)
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise Refusal(f"{path} is damaged or from another release: delete it to start afresh.") from error
        if changed := [key for key, value in self._identity.items() if identity.get(key) != value]:
            raise Refusal(
                f"{path} is from a run with another {' and '.join(changed)}: "
                "repeat that run's command, or delete the file to start afresh."
            )
        return tensors, notes
