"""Runs the installed `coronode` command, as a user does."""

import os
import subprocess
import sys
from pathlib import Path

COMMAND = Path(sys.executable).with_name("coronode")


def coronode(*arguments, env=None, stderr=subprocess.PIPE):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, text=True, env={**os.environ, **(env or {})})


def assert_refused(result, cause, output):
    assert result.returncode == 3, result.stderr
    (sentence,) = result.stderr.splitlines()
    assert cause in sentence
    assert sentence.endswith(".")
    assert not result.stdout
    assert not output.exists()


def files_in(folder):
    """Those that a user sees."""
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}
