"""`report.json`."""

from pathlib import Path

from coronode.core.analysis import Analysis


def write_report(analysis: Analysis, path: Path) -> None:
    raise NotImplementedError
