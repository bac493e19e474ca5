"""`coronode train`. Its options belong to `python -m coronode.training`, which runs without typer."""

import typer

PASS_EVERYTHING = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def train(context: typer.Context) -> None:
    """Train a network on phantoms or on your own labelled scans."""
    from coronode.training.__main__ import main

    main(context.args)
