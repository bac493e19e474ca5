"""The options that choose the weights, the device and the number of threads."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coronode.core.memory import keep_freed_memory

if TYPE_CHECKING:
    from coronode.models.loading import Models


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


ModelFolder = Annotated[
    Path | None, typer.Option(help="A model folder, in place of the shipped weights.", exists=True, file_okay=False)
]
DeviceChoice = Annotated[Device, typer.Option(help="Where the networks run.")]

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def _limit_threads(count: int | None) -> None:
    """While the options are parsed, since each library reads its variable only as it is imported."""
    if count:
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(count)))


Threads = Annotated[
    int | None, typer.Option(help="Use at most this many cores.", min=1, callback=_limit_threads, show_default="all")
]


def load_models(folder: Path | None, device: Device) -> "Models":
    keep_freed_memory()
    import torch

    from coronode.models.loading import Models
    from coronode.models.weights import WeightsError

    if device is Device.CUDA and not torch.cuda.is_available():
        raise typer.BadParameter("torch finds no CUDA device here.", param_hint="--device")
    try:
        return Models.load(folder, device.value)
    except WeightsError as error:
        raise OSError(error) from error
