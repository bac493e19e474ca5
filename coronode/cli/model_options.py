"""The options that choose the weights and the device."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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


def load_models(folder: Path | None, device: Device) -> "Models":
    import torch

    from coronode.models.loading import Models
    from coronode.models.weights import WeightsError

    if device is Device.CUDA and not torch.cuda.is_available():
        raise typer.BadParameter("torch finds no CUDA device here.", param_hint="--device")
    try:
        return Models.load(folder, device.value)
    except WeightsError as error:
        raise OSError(error) from error
