"""How many training samples a second the generators make, against the number of worker processes.

python -m benchmarks.samples [WORKERS ...]
"""

import argparse
import os
import time
from itertools import islice

import numpy as np
import torch

from coronode.models.plan import Task
from coronode.training.lumen_samples import lumen_samples
from coronode.training.presets import SLIM

SECONDS = 40
WARM_UP_SAMPLES = 8


def samples_a_second(workers):
    preset = SLIM[Task.LUMEN]
    samples = lumen_samples(preset.plan, preset.crop, np.random.default_rng(0), workers)
    list(islice(samples, WARM_UP_SAMPLES))
    start, count = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < SECONDS:
        next(samples)
        count += 1
    return count / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workers", nargs="*", type=int, default=range(os.cpu_count() + 1))
    torch.set_num_threads(1)
    for workers in parser.parse_args().workers:
        print(f"| {workers} workers | {samples_a_second(workers):.1f} samples a second |", flush=True)


if __name__ == "__main__":
    main()
