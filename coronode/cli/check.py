"""`coronode check`: whether the node can run as it is set up."""

import typer

from coronode.cli.node_options import EXIT_FAULT, ConfigFile, DataFolder, Destinations, settings_from


def check(config: ConfigFile = None, data_dir: DataFolder = None, destination: Destinations = None) -> None:
    """Test the settings, the disk, the database, each destination, the weights and the device. Sends no object."""
    settings = settings_from(config, data_dir, destination)
    from coronode.pipeline.node.checks import run_checks
    from coronode.pipeline.node.logs import start_logging

    start_logging()
    all_passed = True
    for subject, has_passed, detail in run_checks(settings):
        mark = typer.style("ok  ", fg="green") if has_passed else typer.style("FAIL", fg="red", bold=True)
        typer.echo(f"{mark}  {subject}: {detail}")
        all_passed &= has_passed
    if not all_passed:
        raise typer.Exit(EXIT_FAULT)
