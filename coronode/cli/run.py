"""`coronode run`: one scan to a folder of results."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from coronode.cli.terminal import OutputFolder, protect_inputs, working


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
        from coronode.models.loading import Models
        from coronode.models.weights import WeightsError
        from coronode.pipeline.choose import analyze_input
        from coronode.pipeline.outputs import write_outputs

        try:
            loaded = Models.load(models, device.value)
        except WeightsError as error:
            raise OSError(error) from error
        scan, analysis = analyze_input(opened, loaded, progress)
        progress("Writing the results")
        write_outputs(analysis, output, scan)
    show_result(analysis, output)
