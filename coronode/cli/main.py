"""The `coronode` command. Each command imports its heavy libraries when it runs, so that the others start quickly."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from coronode import __version__
from coronode.cli.batch import batch
from coronode.cli.check import check
from coronode.cli.evaluate import evaluate
from coronode.cli.jobs import jobs
from coronode.cli.label import label
from coronode.cli.phantom import phantom
from coronode.cli.run import run
from coronode.cli.send import send
from coronode.cli.serve import serve
from coronode.cli.train import PASS_EVERYTHING, train
from coronode.cli.worker import worker
from coronode.core.refusal import Refusal

EXIT_REFUSED = 3
OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Named coronary segments from CT angiograms. Not a certified medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run)
app.command()(batch)
app.command()(label)
app.command()(send)
app.command()(phantom)
app.command(context_settings=PASS_EVERYTHING)(train)
app.command()(evaluate)
app.command()(serve)
app.command()(worker)
app.add_typer(jobs, name="jobs")
app.command()(check)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"coronode {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    # The libraries leave a million objects, and Python's collector would go through them again and again, also at exit.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads spin, and slow the networks' own.
    try:
        app()
    except Refusal as refusal:
        typer.echo(refusal, err=True)
        sys.exit(EXIT_REFUSED)
