"""Times each way of using Coronode against nnU-Net's network alone, in one run. It compares time, not accuracy.

apt-get install time && pip install --no-deps dynamic-network-architectures
python -m benchmarks.speed [--mask FILE] [--wide]
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from pydicom.uid import JPEG2000Lossless

import coronode
from coronode.core.geometry import Grid, Volume
from coronode.files.volumes import write_nifti
from coronode.models.device import fastest_precision
from coronode.models.resampling import Resampler
from coronode.node.state import State
from coronode.training.phantoms import generate
from tests import peers
from tests.node.harness import REAL, Case, TestNode
from tests.series.studies import enhanced
from tests.web.harness import add_studies, idle_node, page_of

SEED = 400_000
BASELINE_TILES = 27
COHORT = 20
NO_BFLOAT16 = {"ONEDNN_MAX_CPU_ISA": "AVX2"}


@torch.inference_mode()
def baseline_seconds(precision):
    from dynamic_network_architectures.architectures.unet import PlainConvUNet

    network = PlainConvUNet(
        input_channels=1,
        n_stages=6,
        features_per_stage=(32, 64, 128, 256, 320, 320),
        conv_op=torch.nn.Conv3d,
        kernel_sizes=3,
        strides=(1, 2, 2, 2, 2, 2),
        n_conv_per_stage=2,
        num_classes=2,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=torch.nn.InstanceNorm3d,
        norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
    )
    network, tile = network.eval().to(precision), torch.randn(1, 1, 128, 128, 128, dtype=precision)
    network(tile)
    return timed(lambda: [network(tile) for _ in range(BASELINE_TILES)])


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_gb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


class Bench:
    def __init__(self, folder, precision):
        """Each row is set against the baseline in the same precision, and with the same instructions."""
        self.folder, self.environment = folder, NO_BFLOAT16 if precision is torch.float32 else {}
        with patch.dict(os.environ, self.environment), ProcessPoolExecutor(1, get_context("spawn")) as process:
            self.baseline_s = process.submit(baseline_seconds, precision).result()
        self.row(f"nnU-Net's network, {str(precision).removeprefix('torch.')}", self.baseline_s)

    def row(self, what, seconds, memory_gb=None):
        memory = f"{memory_gb:.1f} GB" if memory_gb else ""
        print(f"| {what} | {seconds:.2f} s | 1/{self.baseline_s / seconds:.1f} | {memory} |", flush=True)

    def command(self, what, *arguments, share=1):
        # GNU time, since a child's own high-water mark starts at that of this large process.
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", *REAL, *arguments],
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            check=True,
        )
        self.row(what, (time.perf_counter() - start) / share, int(done.stderr.split()[-1]) * 1024 / 1e9)

    def run(self, what, datasets_of):
        case = Case(self.folder)
        case.write(datasets_of(case))
        os.sync()
        self.command(f"`run`, {what}", "run", case.folder, "-o", self.folder / "out")
        shutil.rmtree(case.folder)

    def node(self, what, datasets_of, at_once=1, options=()):
        home = Path(tempfile.mkdtemp(dir=self.folder))
        with peers.storescp(home / "pacs") as pacs:
            node = TestNode(home, command=REAL, destinations=[{"address": pacs.address}])
            node.environment = self.environment
            with node.running():
                for count in (1, at_once):  # The first study warms it.
                    cases = [Case(home) for _ in range(count)]
                    for case in cases:
                        case.write(datasets_of(case))
                    os.sync()
                    started = time.time()
                    node.send(*(case.folder for case in cases), options=options)
                    studies = [node.settled(case) for case in cases]
                self._node_rows(what, studies, started, peak_gb(node.worker_pid()))
        shutil.rmtree(home)

    def _node_rows(self, what, studies, started, memory_gb):
        if len(studies) > 1:
            finished = max(sent.sent_at for study in studies for sent in study.results[-1].deliveries)
            self.row(f"{what}, for each", (finished - started) / len(studies), memory_gb)
            return
        result = studies[0].results[-1]
        reported = max(sent.sent_at for sent in result.deliveries if sent.kind in ("seg", "sr"))
        self.row(f"{what}: receiving", studies[0].last_received_at - started)
        self.row(f"{what}: last slice to SEG and SR stored", reported - studies[0].last_received_at, memory_gb)
        self.row(f"{what}: then the pictures", max(sent.sent_at for sent in result.deliveries) - reported)
        print("  stages:", {stage: round(seconds, 2) for stage, seconds in result.stages_s.items()})


def regridded(ct, shape, spacing):
    grid = Grid.axial(shape, spacing, ct.grid.corners.mean(axis=0) - (np.multiply(shape, spacing) / 2)[::-1])
    return Volume(Resampler(ct, torch.device("cpu")).on(grid).clamp_(-1024, 3071).short().numpy(), grid)


def as_jpeg_2000(datasets):
    for dataset in datasets:
        dataset.compress(JPEG2000Lossless, generate_instance_uid=False)
    return datasets


def in_study(case, datasets):
    """So that they are compressed only once."""
    for dataset in datasets:
        dataset.update(case.attributes)
    return datasets


def ten_phases(case, ct):
    for number, percent in enumerate(range(5, 100, 10), 1):
        yield from case.datasets(ct, SeriesNumber=number, NominalPercentageOfCardiacPhase=percent)


def wide(bench, ct):
    compressed = as_jpeg_2000(Case(bench.folder).datasets(ct))
    bench.run("JPEG 2000", lambda case: in_study(case, compressed))
    bench.node("Node, JPEG 2000", lambda case: in_study(case, compressed), options=["--propose-j2k-lossless"])
    cohort(bench, ct)
    bench.run("Enhanced CT", lambda case: enhanced(case.datasets(ct)))
    bench.run("ten phases, 3,500 images", lambda case: list(ten_phases(case, ct)))
    finest = regridded(ct, (600, 1024, 1024), (0.27, 0.2, 0.2))
    bench.run("1024 x 1024 x 600", lambda case: case.datasets(finest))
    bench.node("Node, 1024 x 1024 x 600", lambda case: case.datasets(finest))
    bench.node("Node, ten phases", lambda case: list(ten_phases(case, ct)))
    bench.run("a field of 400 mm", lambda case: case.datasets(regridded(ct, (550, 512, 512), (0.625, 0.78, 0.78))))
    bench.node("Node, 20 studies at once", lambda case: case.datasets(ct), at_once=20)


def administration(bench):
    node = idle_node(bench.folder / "idle", {"require_login": False})
    add_studies(node.settings, 5000, state=State.SKIPPED)
    bench.command("`jobs`, 5,000 studies", "jobs", "--data-dir", node.settings.data_dir)
    bench.command("`check`", "check", "--data-dir", node.settings.data_dir)
    with page_of(node) as client:
        paths = ("/", "/?page=100", "/?q=OLD4321", "/studies/OLD0010", "/metrics")
        slowest = max(timed(lambda path=path: client.get(path).raise_for_status()) for path in paths)
    bench.row("The slowest page, 5,000 studies", slowest)


def cohort(bench, ct):
    scans = bench.folder / "cohort"
    for _ in range(COHORT):
        case = Case(scans)
        case.write(case.datasets(ct))
    os.sync()
    bench.command(f"`batch`, for each of {COHORT} scans", "batch", scans, "-o", bench.folder / "table", share=COHORT)
    shutil.rmtree(scans)


def site_commands(bench):
    scans = bench.folder / "scans"
    bench.command("`phantom`", "phantom", "-o", scans / "1")
    bench.command("`evaluate`, one scan", "evaluate", scans, "-o", bench.folder / "scores")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mask", type=Path, help="a lumen mask for `label`, in place of the phantom's")
    parser.add_argument("--wide", action="store_true", help="also large and unusual inputs")
    options = parser.parse_args()
    phantom = generate(SEED)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_nifti(phantom.segments, folder / "mask.nii.gz")
        write_nifti(phantom.ct, folder / "ct.nii.gz")
        for precision in dict.fromkeys([torch.float32, fastest_precision(torch.device("cpu"))]):
            bench = Bench(folder, precision)
            bench.node("Warm node", lambda case: case.datasets(phantom.ct))
            bench.run("DICOM", lambda case: case.datasets(phantom.ct))
        bench.row("`coronode.analyze`, NIfTI", timed(lambda: coronode.analyze(folder / "ct.nii.gz")))
        bench.command("`label`", "label", options.mask or folder / "mask.nii.gz", "-o", folder / "labelled")
        bench.command("`--help`", "--help")
        if options.wide:
            administration(bench)
            site_commands(bench)
            wide(bench, phantom.ct)


if __name__ == "__main__":
    main()
