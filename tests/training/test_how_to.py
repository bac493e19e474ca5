"""The manual's how-to, run as it is written but for its budget."""

import json
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from coronode.models.loading import Models
from tests import peers
from tests.node.harness import REAL, Case, TestNode
from tests.training import data_sets

MANUAL = (Path(__file__).parents[2] / "docs/training.md").read_text()
HOLD_OUT_IMAGE_CAS, HOLD_OUT_ASOCA, TRAIN, SERVE = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
STRIPE_HU, STRIPE_COLUMNS = 400, 3


def striped(ct):
    """A scanner fault that no training phantom has. The heart networks' coarse voxels average it away."""
    stripes = STRIPE_HU * np.sin(2 * np.pi * np.arange(ct.grid.shape[2]) / STRIPE_COLUMNS)
    return replace(ct, voxels=(ct.voxels + stripes).astype(np.int16))


@pytest.fixture
def follow(coronode, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(hold_out, budget):
        subprocess.run(["sh", "-ec", hold_out], check=True)
        assert "--minutes 60" in TRAIN
        for line in TRAIN.replace("--minutes 60", budget).splitlines():
            coronode(*shlex.split(line)[1:])
        return [json.loads(Path(name, "scores.json").read_text()) for name in ("before", "after")]

    return run


def test_fine_tuning_on_image_cas_gains_on_other_patients_and_the_node_serves_it(follow, patients, tmp_path):
    for number, phantom in zip((1, 2, 801, 802), patients, strict=True):
        folder = tmp_path / "scans" / ("1-200" if number < 801 else "801-1000")
        data_sets.image_cas(folder, number, striped(phantom.ct), data_sets.mask(phantom.segments, np.float32))
    before, after = follow(HOLD_OUT_IMAGE_CAS, "--steps 300 --crop 32,32,32 --batch 4 --validations 1")

    dice_before, dice_after = ([row["lumen_dice"] for row in scores["per_patient"]] for scores in (before, after))
    assert len(dice_after) == 2
    assert np.mean(dice_before) < 0.5
    assert min(np.subtract(dice_after, dice_before)) > 0.15
    scores = data_sets.card(tmp_path / "site-model", "lumen")["scores"]
    assert scores["dice"] > scores["dice_at_start"]

    setting, _, *arguments = shlex.split(SERVE.replace("$PWD", str(tmp_path)))
    case = Case(tmp_path)
    with peers.storescp(tmp_path / "pacs") as pacs:
        node = TestNode(tmp_path, REAL, destinations=[{"address": pacs.address}])
        node.environment = dict([setting.split("=")])
        node.command_line = [*REAL, *(node.config if word == node.config.name else word for word in arguments)]
        with node.running():
            node.send(*case.series(striped(patients[-1].ct)))
            node.settled(case)
        (seg,), (sr,) = case.received(pacs, "SEG"), case.received(pacs, "SR")
    assert after["model"] == Models.load(tmp_path / "site-model").identity != before["model"]
    assert after["model"] in seg.SoftwareVersions
    assert after["model"] in sr.SoftwareVersions


def test_the_how_to_runs_on_asoca(follow, patients, tmp_path):
    for case, phantom in zip(("Normal_1", "Diseased_1", "Diseased_15"), patients, strict=False):
        data_sets.asoca(tmp_path / "scans", case, phantom.ct, data_sets.mask(phantom.segments))
    data_sets.write(patients[3].ct, tmp_path / "scans/Normal/Testset_Normal/21.nrrd")
    _, after = follow(HOLD_OUT_ASOCA, "--steps 1 --crop 16,16,32")

    assert [Path(row["scan"]).name for row in after["per_scan"]] == ["Diseased_15"]
    assert after["per_scan"][0]["lumen_dice"] > 0.6
    split = json.loads((tmp_path / "site-model-cache/lumen.split.json").read_text())
    assert {Path(name).name for name in split["training"] + split["validation"]} == {"Normal_1", "Diseased_1"}
