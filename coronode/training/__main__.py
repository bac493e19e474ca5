"""`python -m coronode.training`: the trainer, on a host with only torch, scipy, scikit-image and safetensors."""

import argparse
import logging
import shlex
import sys
from pathlib import Path

from coronode.models.device import choose_device
from coronode.models.plan import Task
from coronode.training.trainer import Run, train


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="coronode train", description="Train one of the networks.")
    parser.add_argument("task", type=Task, choices=list(Task))
    parser.add_argument("-o", "--out", type=Path, required=True, help="the model folder to write")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start-from", type=Path, help="a model folder to fine-tune")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args(arguments)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    command = f"coronode train {shlex.join(arguments)}"
    device = choose_device(options.device)
    train(Run(options.task, options.out, options.minutes, options.seed, options.start_from, device, command))


if __name__ == "__main__":
    main(sys.argv[1:])
