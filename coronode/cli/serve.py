"""`coronode serve`: the node."""

from typing import Annotated

import typer

from coronode.cli.node_options import ConfigFile, DataFolder, Destinations, plain_errors, settings_from


def serve(
    config: ConfigFile = None,
    port: Annotated[int | None, typer.Option(help="The DICOM port. 11112 unless set.")] = None,
    data_dir: DataFolder = None,
    destination: Destinations = None,
) -> None:
    """Receive CT studies, analyse them, and send the results on."""
    settings = settings_from(config, data_dir, destination, receiver={"port": port})
    from coronode.pipeline.node.logs import start_logging
    from coronode.pipeline.node.service import Node, stop_signal

    start_logging()
    stop, node = stop_signal(), Node(settings)
    with plain_errors(), node.running():
        node.work(stop)
