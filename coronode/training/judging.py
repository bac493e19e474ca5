"""What the judge learns from: the paths that the other networks and the search propose on whole phantoms."""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from coronode import __version__
from coronode.anatomy.chambers import Chambers
from coronode.anatomy.field import Field
from coronode.anatomy.frame import HeartFrame
from coronode.anatomy.proposal import Proposal, Search
from coronode.anatomy.tracing import EVEN_CHANCE, chances_of
from coronode.anatomy.tree import Tree
from coronode.core.geometry import Floats, Points, Volume
from coronode.core.lumen import LumenMap
from coronode.core.refusal import Refusal
from coronode.models import weights
from coronode.models.judge import judge_paths, padded
from coronode.models.loading import Models
from coronode.models.plan import Task
from coronode.models.predictor import Predictor
from coronode.pipeline.analyze import segment
from coronode.training.batches import Batch
from coronode.training.examples import FIRST_VALIDATION_SEED
from coronode.training.hard_scans import hard_subject, whole_scan
from coronode.training.model_folder import source_of
from coronode.training.phantoms.scanner import Slabs
from coronode.training.phantoms.subject import Subject
from coronode.training.run import Run
from coronode.training.spoilt_maps import decoys_on, spoilt_maps
from coronode.training.validation import Scores
from coronode.training.workers import in_workers

log = logging.getLogger(__name__)

SPOILT_PROPOSALS = 5
THINNEST_MM = 1.0
ON_AXIS_MM = 1.0  # plus the radius, since motion moves what is seen of a vessel
EVIDENCE_NOISE = 0.04


class Scanned(NamedTuple):
    subject: Subject
    slabs: Slabs
    ct: Volume
    heart: Volume
    maps: LumenMap
    blood_hu: float


class Marked(NamedTuple):
    proposal: Proposal
    diameters_mm: Floats  # of the artery at each node, or 0


def batches(run: Run, rng: np.random.Generator) -> Iterator[Batch]:
    """The phantoms are made before this returns, so that they do not count against the budget."""
    numbers = [(run.seed, number) for number in range(run.phantoms)]
    log.info("Tracing %d phantoms, or finding them in %s", len(numbers), _cache(run))
    marked = [each for phantom in in_workers(partial(_phantom, run), numbers, run.workers) for each in phantom]
    return batches_of(marked, run.preset.batch, run.device, rng)


def batches_of(marked: list[Marked], size: int, device: torch.device, rng: np.random.Generator) -> Iterator[Batch]:
    """The target's last axis has each node's diameter and weight: it counts once, however many paths pass it."""
    paths: list[Floats] = []
    for proposal, diameters in marked:
        rows = np.c_[proposal.evidence, diameters, 1 / np.bincount(np.concatenate(proposal.paths))].astype(np.float16)
        paths += [rows[path] for path in proposal.paths]
    # Paths of about one length go together, so that little of a batch is padding.
    paths.sort(key=len)
    while True:
        chosen = (rng.integers(len(paths)) + rng.integers(len(paths) // 5 + 1, size=size)) % len(paths)
        table, present = padded([paths[index] for index in chosen])
        evidence = table[..., :-2].to(device)
        # Real hearts differ from phantoms in every measure, so none may be taken too exactly.
        evidence += EVIDENCE_NOISE * (torch.randn_like(evidence) + 2 * torch.randn_like(evidence[:, :1]))
        yield (evidence, present.to(device)), table[..., -2:].to(device)


def judge_loss(outputs: Tensor, target: Tensor) -> Tensor:
    (logits, log_diameters), (diameters, weights) = outputs.float().unbind(-1), target.unbind(-1)
    is_artery = (diameters > 0).float()
    errors = functional.binary_cross_entropy_with_logits(logits, is_artery, reduction="none")
    errors = errors + is_artery * (log_diameters - diameters.clamp(min=0.1).log()).abs()
    return (errors * weights).sum() / weights.sum()


def validation_case(run: Run, number: int) -> list[Marked]:
    return _phantom(run, (FIRST_VALIDATION_SEED, number))[:1]


def score_judge(predictor: Predictor, cases: list[Marked]) -> Scores:
    if not cases:
        return {"dice": np.nan}
    (case,) = cases
    kept = chances_of(case.proposal, partial(judge_paths, predictor.network), noise=0) >= EVEN_CHANCE
    wanted = case.diameters_mm >= THINNEST_MM
    return {"dice": float(2 * (kept & wanted).sum() / max(kept.sum() + wanted.sum(), 1))}


def _cache(run: Run) -> Path:
    """It is named by the networks that made the maps."""
    tasks = (Task.HEART_COARSE, Task.HEART_FINE, Task.LUMEN)
    networks = "".join(weights.load(source_of(run, task), task)[1].sha256[:6] for task in tasks)
    folder = run.folder.resolve()
    return folder.with_name(f"{folder.name}-cache") / f"judge-{__version__}-{networks}"


def _phantom(run: Run, seed: tuple[int, int]) -> list[Marked]:
    """Empty where the heart is not found. One takes a CPU far longer than a step of training, so it is kept."""
    path = _cache(run) / f"{seed[0]}-{seed[1]}.safetensors"
    if not path.exists():
        traced = _traced(source_of(run, Task.LUMEN), run.device, seed)
        marked = marked_proposals(traced, np.random.default_rng(seed)) if traced else []
        tables = [np.c_[each.evidence, each.contrasts, diameters, each.tree.parents] for each, diameters in marked]
        path.parent.mkdir(parents=True, exist_ok=True)
        weights.write_whole(path, safetensors.numpy.save({str(n): t.astype(np.float32) for n, t in enumerate(tables)}))
    tables = [table.astype(float) for _, table in sorted(safetensors.numpy.load_file(path).items())]
    trees = [Tree(np.zeros((len(table), 3)), np.zeros(len(table)), table[:, -1].astype(np.intp)) for table in tables]
    pairs = zip(trees, tables, strict=True)
    return [Marked(Proposal(tree, table[:, :-3], table[:, -3]), table[:, -2]) for tree, table in pairs]


def _traced(folder: Path, device: torch.device, seed: tuple[int, int]) -> Scanned | None:
    rng = np.random.default_rng(seed)
    subject = hard_subject(rng)
    ct, slabs = whole_scan(subject, rng)
    try:
        heart, maps, blood = segment(ct, Models.load(folder, str(device)))
    except Refusal:
        return None
    return Scanned(subject, slabs, ct, heart, maps, blood.hu)


def marked_proposals(scan: Scanned, rng: np.random.Generator) -> list[Marked]:
    """The first is from the maps as the network gave them."""
    if not (chambers := Chambers.from_labels(scan.heart)):
        return []
    frame, subject = HeartFrame.from_chambers(chambers), scan.subject
    decoys = decoys_on(scan.maps.course.grid, subject, scan.slabs)
    spoilt = (spoilt_maps(scan.maps, decoys, rng) for _ in range(SPOILT_PROPOSALS))
    proposals = [
        Search(maps, Field(maps.lumen), frame, scan.ct, scan.blood_hu).propose() for maps in chain([scan.maps], spoilt)
    ]
    axes = [np.c_[vessel.points, vessel.healthy_radii] for vessel in subject.coronaries.vessels]
    truth = np.vstack([*axes, np.c_[subject.twigs.points, subject.twigs.radii]])
    return [Marked(one, _diameters(scan.slabs.unshifted(one.tree.points), truth)) for one in proposals if len(one.tree)]


def _diameters(nodes: Points, axes: Floats) -> Floats:
    """Only the node nearest to an artery counts as in it, so that a second path beside it earns nothing."""
    distances, nearest = KDTree(nodes).query(axes[:, :3])
    counts, diameters = distances <= ON_AXIS_MM + axes[:, 3], np.zeros(len(nodes))
    np.maximum.at(diameters, nearest[counts], 2 * axes[counts, 3])
    return np.where(diameters > 0, diameters, ndimage.grey_closing(diameters, 4))
