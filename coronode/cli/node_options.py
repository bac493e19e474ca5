"""What `serve`, `worker`, `jobs` and `check` share: how they find their settings, and how they fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from coronode.config.settings import Settings

EXIT_FAULT, EXIT_USAGE = 1, 2

ConfigFile = Annotated[Path | None, typer.Option("--config", envvar="CORONODE_CONFIG", help="The TOML settings file.")]
DataFolder = Annotated[Path | None, typer.Option("--data-dir", help="Where images, results and records are kept.")]
Destinations = Annotated[
    list[str] | None,
    typer.Option(
        "--destination",
        metavar="AET@HOST:PORT",
        help="Where results go, or a DICOMweb URL. May be repeated. Replaces the file's destinations.",
    ),
]


@contextmanager
def plain_errors(status: int = EXIT_FAULT) -> Iterator[None]:
    from coronode.config.loading import SetupError

    try:
        yield
    except SetupError as error:
        typer.echo(error, err=True)
        raise typer.Exit(status) from None


def settings_from(
    config: Path | None, data_dir: Path | None, destinations: list[str] | None = None, **flags: Any
) -> "Settings":
    from coronode.config.loading import load_settings

    addresses = [{"address": address} for address in destinations] if destinations else None
    with plain_errors(EXIT_USAGE):
        return load_settings(config, {"data_dir": data_dir, "destinations": addresses, **flags})
