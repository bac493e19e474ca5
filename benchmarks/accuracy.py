"""Accuracy on generated scans, from image to report. It says nothing about patients.

python benchmarks/accuracy.py [--phantoms 30] [--stenoses 100] [--floored]
"""

import argparse
from collections import Counter

import numpy as np
from scipy.spatial import KDTree

from coronode.core.analysis import Concern, Dominance, Status
from coronode.core.curves import arc_lengths
from coronode.core.geometry import SparseVolume, Volume
from coronode.core.segments import SEGMENTS, Segment
from coronode.models.loading import Models
from coronode.pipeline.analyze import analyze
from coronode.training.metrics import compare_masks
from coronode.training.naming_metrics import Naming, score_naming
from coronode.training.phantoms import Lesion, Traits, generate

SHAPE = (256, 400, 400)  # 0.625 x 0.5 x 0.5 mm
DOMINANCES = (Dominance.RIGHT, Dominance.RIGHT, Dominance.LEFT, Dominance.RIGHT, Dominance.RIGHT, Dominance.BALANCED)
MATCH_MM = 1.5
TOLERANCE_PERCENT = 15
NARROWINGS = (0.3, 0.4, 0.55, 0.6, 0.7, 0.8, 0.9, 1)
CALCIFIED_SHARE, STENTED_SHARE = 0.4, 0.1
LOST = (Concern.VESSEL_ENDS_EARLY, Concern.OSTIUM_NOT_FOUND)
# One lesion on each of four vessels. Position 0 of the LM and the pRCA is the ostium.
LESION_SITES = (
    ((Segment.P_RCA, 0), (Segment.M_LAD, 0.4), (Segment.P_CX, 0.6), (Segment.D_RCA, 0.3)),
    ((Segment.LM, 0), (Segment.M_RCA, 0.5), (Segment.M_LAD, 0.6), (Segment.LCX, 0.2)),
    ((Segment.P_LAD, 0.6), (Segment.P_RCA, 0.6), (Segment.P_CX, 0.5), (Segment.D_RCA, 0.5)),
)


def size_errors(phantom, arteries):
    """Diameter errors in mm; each vessel's relative length error over the stretch found; each segment's lengths."""
    diameters, stretches, true_lengths = [], [], Counter()
    found = {line.vessel: line for line in arteries.centerlines}
    for vessel in phantom.vessels:
        along = arc_lengths(vessel.points)
        true_lengths.update(dict(enumerate(np.bincount(vessel.segments, np.diff(along, prepend=0)))))
        if (line := found.get(vessel.name)) is None:
            continue
        distances, nearest = KDTree(vessel.points).query(line.points)
        on_it = np.flatnonzero(distances < MATCH_MM)
        truth = 2 * vessel.radii[nearest[on_it]]
        errors = (line.diameters_mm[on_it] - truth)[(truth >= 1.5) & (truth <= 5)]
        diameters += errors[np.isfinite(errors)].tolist()
        if len(on_it) and (length := np.ptp(along[nearest[on_it]])) > 20:
            stretches.append(np.ptp(arc_lengths(line.points)[on_it]) / length - 1)
    segments = [(f.sizes.length_mm, true_lengths[f.segment]) for f in arteries.findings if f.sizes]
    return diameters, stretches, [pair for pair in segments if pair[1]]


def whole_trees(models, count, first_seed, is_floored=False):
    unassessed = []
    dice, namings, dominance, diameters, stretches, segments = [], [], 0, [], [], []
    for case in range(count):
        phantom = generate(first_seed + case, SHAPE, Traits(dominance=DOMINANCES[case % len(DOMINANCES)]))
        ct = Volume(phantom.ct.voxels.clip(0), phantom.ct.grid) if is_floored else phantom.ct
        arteries, truth = analyze(ct, models).arteries, SparseVolume.from_volume(phantom.segments)
        dice.append((agreement := compare_masks(arteries.labels, truth)).dice)
        namings.append(Naming.of(arteries.labels, truth))
        mains = [line for line in arteries.centerlines if line.vessel in ("LAD", "Cx", "RCA")]
        unassessed += [np.isnan(line.diameters_mm).mean() for line in mains]
        dominance += arteries.dominance is phantom.dominance
        for total, more in zip((diameters, stretches, segments), size_errors(phantom, arteries), strict=True):
            total += more
        own = score_naming(namings[-1:])
        print(
            f"seed {first_seed + case}: Dice {dice[-1]:.3f}, recall {agreement.recall:.2f}, "
            f"precision {agreement.precision:.2f}, presence {own.accuracy:.2f}, overlap {own.overlap:.2f}, "
            f"{phantom.dominance} called {arteries.dominance}"
        )
    scores, (found_mm, true_mm) = score_naming(namings), np.transpose(segments)
    print(f"lumen Dice {np.mean(dice):.3f}; presence {scores.accuracy:.3f}; overlap {scores.overlap:.3f}")
    print(f"not assessable: {np.mean(unassessed):.1%} of a main vessel's length")
    print(f"dominance right in {dominance} of {count}")
    print(f"diameter error {np.abs(diameters).mean():.3f} mm, bias {np.mean(diameters):+.3f} mm")
    print(f"length error over the stretch found {np.abs(stretches).mean():.1%}")
    print(f"length error of a whole segment, median {np.median(np.abs(found_mm / true_mm - 1)):.1%}")


def how_it_shows(lesion, centre, arteries):
    """The outcome, and the percentage reported. A flag is an unreadable stretch, no grade, or a vessel that is lost."""

    def is_here(stretch):
        return np.linalg.norm(stretch.point - centre) < (stretch.length_mm + lesion.length_mm) / 2

    truth, told = 100 * lesion.narrowing, [one.stenosis_percent for one in arteries.lesions if is_here(one)]
    percent = max((one for one in told if one is not None), default=None)
    if lesion.narrowing == 1 and np.linalg.norm(arteries.labels.points - centre, axis=1).min() < 0.5:
        return "WRONG: lumen in an occlusion", percent
    if percent is not None and abs(percent - truth) <= TOLERANCE_PERCENT:
        return "graded", percent
    is_traced = any(np.linalg.norm(line.points - centre, axis=1).min() < 2 * MATCH_MM for line in arteries.centerlines)
    vessel = SEGMENTS[lesion.segment].vessel
    is_told_lost = any(note.concern in LOST for note in arteries.notes) or any(
        one.status is Status.NOT_VISUALIZED for one in arteries.findings if SEGMENTS[one.segment].vessel == vessel
    )
    if None in told or any(map(is_here, arteries.unreadable)) or (not is_traced and is_told_lost):
        return "flagged", percent
    return "WRONG: passed as under 50%" if truth >= 50 > (percent or 0) else "misgraded", percent


def draw_lesions(seed):
    rng = np.random.default_rng(seed)
    for segment, at in LESION_SITES[seed % len(LESION_SITES)]:
        is_stented = at > 0 and rng.random() < STENTED_SHARE
        length_mm = rng.uniform(12, 20) if is_stented else rng.uniform(5, 12)
        yield Lesion(segment, rng.choice(NARROWINGS), at, length_mm, rng.random() < CALCIFIED_SHARE, is_stented)


def stenoses(models, count, first_seed):
    outcomes, elsewhere = Counter(), 0
    for seed in range(first_seed, first_seed + count // 4):
        phantom = generate(seed, SHAPE, Traits(dominance=Dominance.RIGHT, lesions=tuple(draw_lesions(seed))))
        arteries = analyze(phantom.ct, models).arteries
        for lesion, centre in phantom.lesions:
            outcome, percent = how_it_shows(lesion, centre, arteries)
            outcomes[outcome] += 1
            kind = "stented" if lesion.stented else "calcified" if lesion.calcified else "soft"
            print(f"seed {seed}: {SEGMENTS[lesion.segment].name} {lesion.narrowing:.0%} {kind}: {outcome} ({percent})")
        elsewhere += sum(
            all(np.linalg.norm(one.point - centre) > lesion.length_mm for lesion, centre in phantom.lesions)
            for one in arteries.lesions
            if (one.stenosis_percent or 0) >= 50
        )
    print(f"stenoses: {dict(outcomes)}; reports of 50% or more where there is none: {elsewhere}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phantoms", type=int, default=30)
    parser.add_argument("--stenoses", type=int, default=100)
    parser.add_argument("--seed", type=int, default=300_000)
    parser.add_argument("--floored", action="store_true", help="whole trees with nothing below 0 HU")
    options = parser.parse_args()
    models = Models.load()
    if options.phantoms:
        whole_trees(models, options.phantoms, options.seed, options.floored)
    stenoses(models, options.stenoses, options.seed + 1000)


if __name__ == "__main__":
    main()
