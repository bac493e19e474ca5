"""`coronode run`: one scan to a folder of results."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coronode.cli.terminal import OutputFolder, protect_inputs, working

if TYPE_CHECKING:
    from coronode.models.loading import Models


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


def run(
    path: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A DICOM folder, or a NIfTI or NRRD file.", exists=True, readable=False),
    ],
    output: OutputFolder,
    models: Annotated[
        Path | None, typer.Option(help="A model folder, in place of the shipped weights.", exists=True, file_okay=False)
    ] = None,
    device: Annotated[Device, typer.Option(help="Where the networks run.")] = Device.AUTO,
) -> None:
    """Segment and name the coronary arteries of one CT angiogram."""
    from coronode.cli.table import show_result
    from coronode.series.inputs import open_input

    with working() as progress:
        progress("Reading the input")
        opened = open_input(path)
        protect_inputs(output, path)
        progress("Loading the networks")
        loaded = _load_models(models, device)
        from coronode.pipeline.choose import analyze_input
        from coronode.pipeline.outputs import write_outputs

        scan, analysis = analyze_input(opened, loaded, progress)
        progress("Writing the results")
        write_outputs(analysis, output, scan)
    show_result(analysis, output)


def _load_models(folder: Path | None, device: Device) -> "Models":
    import torch

    from coronode.models.loading import Models
    from coronode.models.weights import WeightsError

    if device is Device.CUDA and not torch.cuda.is_available():
        raise typer.BadParameter("torch finds no CUDA device here.", param_hint="--device")
    try:
        return Models.load(folder, device.value)
    except WeightsError as error:
        raise OSError(error) from error
