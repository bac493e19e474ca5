"""Compares half precision, and CUDA where there is a GPU, with float32 on the CPU.

Each is timed warm, for a whole study: from a folder of DICOM files to the SEG and SR saved.

python -m benchmarks.precision [SCAN ...]
"""

import argparse
import gc
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import torch

from coronode.dicom_out.identity import Identity
from coronode.dicom_out.seg import build_seg
from coronode.dicom_out.sr import build_sr
from coronode.models.device import fastest_precision
from coronode.models.loading import Models
from coronode.pipeline.choose import analyze_ranking
from coronode.series.headers import find_files, read_headers
from coronode.series.ranking import rank
from coronode.series.rules import Rules
from coronode.series.writing import ct_datasets, write_datasets
from coronode.training.metrics import compare_masks
from coronode.training.phantoms import generate

SEED = 400_000
REPEATS = 3


def segments_of(arteries):
    return {finding.segment.name for finding in arteries.findings if finding.sizes}


def whole_study(folder, models):
    """The arteries, and the seconds of each stage."""
    marks = [("Choosing a series", time.perf_counter())]

    def begin(stage):
        marks.append((stage, time.perf_counter()))

    scan, analysis = analyze_ranking(rank(read_headers(find_files(folder / "ct")), Rules()), models, begin)
    begin("Writing")
    seg = build_seg(analysis, scan, identity := Identity())
    for dataset in filter(None, (seg, build_sr(analysis, scan, identity, seg))):
        dataset.save_as(folder / dataset.Modality, enforce_file_format=True)
    begin("")
    return analysis.arteries, {stage: end - start for (stage, start), (_, end) in pairwise(marks)}


def compare(name, ct, runs):
    exact = None
    with tempfile.TemporaryDirectory() as folder:
        write_datasets(ct_datasets(ct), Path(folder, "ct"))
        for what, models in runs.items():
            arteries, first = whole_study(Path(folder), models)
            gc.freeze()  # as the node's worker does
            timed = [whole_study(Path(folder), models)[1] for _ in range(REPEATS)]
            seconds, exact = statistics.median(sum(stages.values()) for stages in timed), exact or arteries
            dice = compare_masks(arteries.labels, exact.labels).dice
            differing = ", ".join(sorted(segments_of(arteries) ^ segments_of(exact))) or "same segments"
            lesions = [f"{each.segment.name} {each.stenosis_percent}" for each in arteries.lesions]
            print(f"| {name} | {what} | {seconds:.2f} s | Dice {dice:.4f} | {differing} | {', '.join(lesions)} |")
            print(f"  first {sum(first.values()):.2f} s; last:", {stage: round(s, 2) for stage, s in timed[-1].items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scans", nargs="*", type=Path, help="NIfTI or NRRD files, in place of a phantom")
    scans = parser.parse_args().scans
    runs = {"CPU, float32": Models.load(device="cpu", precision=torch.float32)}
    if fastest_precision(torch.device("cpu")) is torch.bfloat16:
        runs["CPU, bfloat16"] = Models.load(device="cpu", precision=torch.bfloat16)
    if torch.cuda.is_available():
        runs[torch.cuda.get_device_name()] = Models.load(device="cuda")
    for path in scans:
        from coronode.files.inputs import read_ct  # Without it this runs on a host that lacks SimpleITK.

        compare(path.name, read_ct(path), runs)
    if not scans:
        compare("phantom", generate(SEED).ct, runs)


if __name__ == "__main__":
    main()
