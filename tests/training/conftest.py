import logging
import sys

import pytest

from coronode.cli.main import main
from coronode.training.phantoms import Traits, generate
from tests.training import data_sets


@pytest.fixture(scope="session")
def patients():
    """Coarse, so that they are quick to make and to read."""
    return [generate(200_000 + n, (128, 176, 176), Traits(lesions=(), motion_mm=0, calibre=1.2)) for n in range(4)]


@pytest.fixture
def coronode(monkeypatch, caplog, capsys):
    """The command in this process, which spares importing torch again. Returns all that it said."""
    caplog.set_level(logging.INFO, "coronode")

    def run(*arguments, status=0):
        caplog.clear()
        monkeypatch.setattr(sys, "argv", ["coronode", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        said = "\n".join([*caplog.messages, *capsys.readouterr()])
        assert ended.value.code == status, said
        return said

    return run


@pytest.fixture(scope="session")
def hearts(patients, tmp_path_factory):
    folder = tmp_path_factory.mktemp("Jane-Doe-hearts")
    for number, phantom in enumerate(patients[:3]):
        data_sets.nn_unet(folder, f"MRN{number}", phantom.ct, phantom.heart)
    return folder
