"""Accuracy on generated scans, from image to report. It says nothing about patients.

python benchmarks/accuracy.py [--phantoms 30] [--stenoses 40]
"""

import argparse
from collections import Counter

import numpy as np
from scipy.spatial import KDTree

from coronode.core.analysis import Dominance, Status
from coronode.core.curves import arc_lengths
from coronode.core.geometry import SparseVolume
from coronode.core.segments import SEGMENTS, Segment
from coronode.models.loading import Models
from coronode.pipeline.analyze import analyze
from coronode.training.metrics import compare_masks
from coronode.training.naming_metrics import Naming, score_naming
from coronode.training.phantoms import Lesion, Traits, generate

SHAPE = (256, 400, 400)  # 0.625 x 0.5 x 0.5 mm
DOMINANCES = (Dominance.RIGHT, Dominance.RIGHT, Dominance.LEFT, Dominance.RIGHT, Dominance.RIGHT, Dominance.BALANCED)
MATCH_MM = 1.5
TOLERANCE = 0.15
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


def whole_trees(models, count, first_seed):
    unassessed = []
    dice, namings, dominance, diameters, stretches, segments = [], [], 0, [], [], []
    for case in range(count):
        phantom = generate(first_seed + case, SHAPE, Traits(dominance=DOMINANCES[case % len(DOMINANCES)]))
        arteries, truth = analyze(phantom.ct, models).arteries, SparseVolume.from_volume(phantom.segments)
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


def how_it_shows(lesion, centre, phantom, arteries):
    """The narrowing is read against the true healthy diameter, from the drawn profile within the lesion."""
    vessel = next(v for v in phantom.vessels if v.name == SEGMENTS[lesion.segment].vessel)
    healthy_mm = 2 * vessel.healthy_radii[vessel.index_near(centre)]
    profile = np.concatenate(
        [[]]
        + [
            line.diameters_mm[np.linalg.norm(line.points - centre, axis=1) < lesion.length_mm / 2]
            for line in arteries.centerlines
            if SEGMENTS[lesion.segment].vessel in (line.vessel, "LM")
        ]
    )
    if lesion.narrowing == 1 and np.linalg.norm(arteries.labels.points - centre, axis=1).min() < 0.5:
        return "WRONG: lumen in an occlusion"
    statuses = [f.status for f in arteries.findings if SEGMENTS[f.segment].vessel == vessel.name]
    if np.isnan(profile).any() and any(status is not Status.SEEN for status in statuses):
        return "not assessable"
    if not len(profile):
        return "not visualized" if Status.NOT_VISUALIZED in statuses else "WRONG: passed over"
    shown = 1 - np.nanmin(profile) / healthy_mm
    return "narrowing" if abs(shown - lesion.narrowing) <= TOLERANCE else f"WRONG: shown as {shown:.0%}"


def stenoses(models, count, first_seed):
    outcomes = Counter()
    for case in range(count // 4):
        rng = np.random.default_rng(first_seed + case)
        lesions = tuple(
            Lesion(segment, rng.choice([0.5, 0.6, 0.7, 0.8, 0.9, 1]), at, rng.uniform(5, 12), rng.random() < 0.4)
            for segment, at in LESION_SITES[case % len(LESION_SITES)]
        )
        phantom = generate(first_seed + case, SHAPE, Traits(dominance=Dominance.RIGHT, lesions=lesions))
        arteries = analyze(phantom.ct, models).arteries
        for lesion, centre in phantom.lesions:
            outcome = how_it_shows(lesion, centre, phantom, arteries)
            outcomes[outcome.split(":")[0]] += 1
            kind = "calcified" if lesion.calcified else "soft"
            print(f"seed {first_seed + case}: {SEGMENTS[lesion.segment].name} {lesion.narrowing:.0%} {kind}: {outcome}")
    print("stenoses:", dict(outcomes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phantoms", type=int, default=30)
    parser.add_argument("--stenoses", type=int, default=40)
    parser.add_argument("--seed", type=int, default=300_000)
    options = parser.parse_args()
    models = Models.load()
    if options.phantoms:
        whole_trees(models, options.phantoms, options.seed)
    stenoses(models, options.stenoses, options.seed + 1000)


if __name__ == "__main__":
    main()
