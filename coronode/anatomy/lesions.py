"""From the reading of a vessel to what a radiologist is told: lesions, stents, and what cannot be read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from coronode.anatomy.sections import STEP_MM, lasting
from coronode.anatomy.tree import Flags
from coronode.core.analysis import Cause, Plaque
from coronode.core.geometry import Floats
from coronode.core.reading import Reading

LIKELY = 0.5
SMALLEST_REPORTED_MM = 1.5  # of the healthy diameter, as in CAD-RADS
SMALL_VESSEL_MM = 2.0  # Below it, a faint stretch often passes for a stenosis.
SURELY_SIGNIFICANT = 0.8
REOPENED_SHARE = 0.72  # of the healthy diameter at a stenosis
TIP_MM = 10.0
SPOILING = {Cause.MOTION: 0.6, Cause.STEP: 0.6, Cause.NOISE: 0.6}
SUSPECT = 0.3  # An artefact too slight to spoil a vessel can still pass for a narrowing.
UNGRADABLE_ERROR = 0.16  # of the narrowing
SHORTEST_SPOILT_MM = 1.5
SHORTEST_READABLE_MM = 3.0  # between two stretches that are not
POSSIBLE_STENT = 0.4
SHORTEST_STENT_MM = 5.0
SHORTEST_OCCLUSION_MM = 2.0
SURELY_CALCIUM = 0.6
SURELY_PLAQUE = 0.75  # A healthy vessel also narrows a little, in a bend or against the muscle.
SURELY_OCCLUDED = 0.7
LESION_EDGE = 0.15  # Healthy vessels vary by less.
LEAST_SOFT_STENOSIS = 0.25  # Below it, only calcium is sure to be plaque.
CLEAR_ERRORS = 2.5  # A mild narrowing must be this many times its own error.
NEAR_SIGNIFICANT = 0.4
SUBTOTAL = 0.8  # CT shows no contrast in what is left, so it cannot tell this from an occlusion.
SERIAL_DIP = 0.25  # The lumen opens by this much between two stenoses.
OPEN_GRADES = ((1, 24), (25, 49), (50, 69), (70, 99))  # percent, as in CAD-RADS
SIGNIFICANT_PERCENT = 50
TIGHTEST_OPEN_PERCENT = 95
WITH_CALCIUM = (Plaque.CALCIFIED, Plaque.MIXED)

Causes = NDArray[np.object_]  # a `Cause` or None for each section


class Span(NamedTuple):
    """A lesion by its sections."""

    sections: slice
    tightest: int
    percent: int | None
    range: tuple[int, int] | None
    plaque: Plaque | None


@dataclass(frozen=True, eq=False)
class Verdict:
    causes: Causes
    is_stented: Flags
    is_occluded: Flags
    lesions: tuple[Span, ...]

    @classmethod
    def of(cls, reading: Reading, is_own: Flags, is_guessed: Flags, is_named: bool) -> Self:
        """Lesions are sought only in the vessel's own sections, so that none is told twice.

        Where the line is a guess, the lack of a lumen on it is no evidence of disease.
        """
        # A guessed line passes twigs and streaks, which the reader takes for a small vessel.
        is_twig = is_guessed & (reading.healthy_diameters_mm < SMALLEST_REPORTED_MM)
        reading = replace(reading, vessel=reading.vessel * ~is_twig)
        is_reported = _is_wide_enough(reading)
        is_stented = lasting(_bridged(reading.stent >= POSSIBLE_STENT, SHORTEST_READABLE_MM), SHORTEST_STENT_MM)
        causes = _causes(reading, is_reported, is_stented, is_guessed, is_named)
        is_readable = ~causes.astype(bool)
        is_occluded = lasting((reading.occluded >= SURELY_OCCLUDED) & is_readable, SHORTEST_OCCLUSION_MM)
        sought = is_own & is_reported & (reading.vessel >= LIKELY)
        lesions = (_lesion(reading, span, is_readable, is_occluded, is_stented) for span in _spans(reading, sought))
        return cls(causes, is_stented, is_occluded, tuple(filter(None, lesions)))

    def within(self, kept: slice) -> Self:
        """`kept` holds all of the vessel's own sections."""
        lesions = (
            each._replace(
                sections=slice(each.sections.start - kept.start, each.sections.stop - kept.start),
                tightest=each.tightest - kept.start,
            )
            for each in self.lesions
        )
        return type(self)(self.causes[kept], self.is_stented[kept], self.is_occluded[kept], tuple(lesions))


def runs(flags: Flags) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(flags)[0])]


def _bridged(flags: Flags, gap_mm: float) -> Flags:
    """With the gaps between runs filled, if shorter than this."""
    between = np.logical_or.accumulate(flags) & np.logical_or.accumulate(flags[::-1])[::-1]
    return np.asarray(between & ~lasting(~flags, gap_mm))


def _is_wide_enough(reading: Reading) -> Flags:
    """Where the vessel is lost, its size is taken from either side. Past its tip it has none."""
    seen = np.flatnonzero(reading.vessel >= LIKELY)
    if not len(seen):
        return np.zeros(len(reading.vessel), bool)
    healthy = np.interp(np.arange(len(reading.vessel)), seen, reading.healthy_diameters_mm[seen], right=0)
    return np.asarray(healthy >= SMALLEST_REPORTED_MM)


def _causes(reading: Reading, is_reported: Flags, is_stented: Flags, is_guessed: Flags, is_named: bool) -> Causes:
    chances = {Cause.MOTION: reading.motion, Cause.STEP: reading.step, Cause.NOISE: reading.noise}
    is_spoilt = np.any([chances[cause] >= least for cause, least in SPOILING.items()], axis=0)
    is_ungradable = reading.narrowing_errors >= UNGRADABLE_ERROR
    is_spoilt |= (reading.blooming >= LIKELY) & is_ungradable
    is_spoilt |= is_stented  # The reader would miss a restenosis.
    is_spoilt = lasting(is_spoilt | (reading.vessel + reading.aorta < LIKELY), SHORTEST_SPOILT_MM)
    # A narrowing in doubt is neither told as a stenosis nor passed as normal.
    is_suspect = (np.maximum(reading.motion, reading.noise) >= SUSPECT) | (reading.step >= LIKELY) | is_guessed
    for run in runs(reading.narrowings >= LEAST_SOFT_STENOSIS):
        is_tight = reading.narrowings[run] >= max(NEAR_SIGNIFICANT, reading.narrowings[run].max() - LESION_EDGE)
        if is_tight.any() and ((is_suspect | is_spoilt)[run][is_tight].any() or _is_in_doubt(reading, run, is_named)):
            is_spoilt[run] = True
    # In a small vessel, a step cannot be told from the line's own hop to a neighbour.
    chances[Cause.STEP] = reading.step * (reading.healthy_diameters_mm >= SMALL_VESSEL_MM)
    chances[Cause.BLOOMING] = np.maximum(reading.blooming, is_stented)
    causes = np.full(len(is_spoilt), None)
    for run in runs(_bridged(is_spoilt & is_reported, SHORTEST_READABLE_MM)):
        likeliest = max(chances, key=lambda cause: chances[cause][run].mean())
        causes[run] = likeliest if chances[likeliest][run].max() >= SUSPECT else Cause.TOO_SMALL
    return causes


def _is_in_doubt(reading: Reading, run: slice, is_named: bool) -> bool:
    """Of a marked narrowing. Calcium shows that there is plaque, and an occlusion is its own evidence."""
    at = run.start + int(reading.narrowings[run].argmax())
    if _plaque(reading[run], reading.stent[run] >= LIKELY) in WITH_CALCIUM:
        return False
    if not is_named:  # The tracing may have crossed from a twig to a vein.
        return True
    if reading.occluded[at] >= SURELY_OCCLUDED:
        return False
    if not _reopens(reading[at:]):
        return bool((len(reading.vessel) - run.stop) * STEP_MM >= TIP_MM)
    is_small = reading.healthy_diameters_mm[at] < SMALL_VESSEL_MM
    is_unsure = is_small or reading.narrowing_errors[at] >= UNGRADABLE_ERROR
    return bool(is_unsure and reading.significant[at] < SURELY_SIGNIFICANT)


def _spans(reading: Reading, sought: Flags) -> Iterator[slice]:
    is_diseased = (reading.narrowings >= LESION_EDGE) | (reading.calcium >= LIKELY) | (reading.soft_plaque >= LIKELY)
    for run in runs(_bridged(is_diseased, SHORTEST_SPOILT_MM) & sought):
        cuts = [run.start, *(run.start + dip for dip in _dips(reading.narrowings[run])), run.stop]
        yield from (slice(*pair) for pair in pairwise(cuts))


def _dips(narrowings: Floats) -> list[int]:
    """The widest section between each two stenoses."""
    rim = np.minimum(np.maximum.accumulate(narrowings), np.maximum.accumulate(narrowings[::-1])[::-1])
    return [run.start + int(narrowings[run].argmin()) for run in runs(rim - narrowings >= SERIAL_DIP)]


def _lesion(reading: Reading, span: slice, is_readable: Flags, is_occluded: Flags, is_stented: Flags) -> Span | None:
    own = reading[span]
    plaque = _plaque(own, is_stented[span])
    has_calcium = plaque in WITH_CALCIUM
    if len(occluded := np.flatnonzero(is_occluded[span])):
        return Span(span, span.start + int(np.median(occluded)), 100, (100, 100), plaque)
    if not has_calcium and not _reopens(reading[span.start + int(own.narrowings.argmax()) :]):
        return None
    tightest = int(np.where(is_readable[span], own.narrowings, -1).argmax())
    narrowing = own.narrowings[tightest] if is_readable[span].any() else 0
    # What can be read of a lesion is its grade only if the rest cannot be worse.
    worst = int(own.narrowings.argmax())
    if not is_readable[span][worst] or (not is_readable[span].all() and narrowing < NEAR_SIGNIFICANT):
        return Span(span, span.start + worst, None, None, plaque) if has_calcium else None
    percent = int(np.clip(round(100 * narrowing), 1, TIGHTEST_OPEN_PERCENT))
    error = 100 * own.narrowing_errors[tightest]
    has_plaque = (own.soft_plaque + own.calcium).max() >= SURELY_PLAQUE
    least = max(LEAST_SOFT_STENOSIS, CLEAR_ERRORS * error / 100) if has_plaque else NEAR_SIGNIFICANT
    if not has_calcium and narrowing < min(least, NEAR_SIGNIFICANT):
        return None
    if has_calcium and percent < SIGNIFICANT_PERCENT <= percent + error and error >= 100 * UNGRADABLE_ERROR:
        return Span(span, span.start + tightest, None, None, plaque)
    low, high = _grade(percent - error)[0], _grade(percent + error)[1]
    may_be_occluded = own.occluded.max() >= SUSPECT or narrowing >= SUBTOTAL
    return Span(span, span.start + tightest, percent, (low, 100 if may_be_occluded else high), plaque)


def _reopens(beyond: Reading) -> bool:
    """Otherwise it is a twig that leaves a larger artery, or the vessel's end, of which its ending tells."""
    is_wide = (beyond.diameters_mm >= REOPENED_SHARE * beyond.healthy_diameters_mm[0]) & (beyond.vessel >= LIKELY)
    return bool(np.sum(is_wide & (beyond.narrowings < beyond.narrowings[0])) * STEP_MM >= SHORTEST_READABLE_MM)


def _grade(percent: float) -> tuple[int, int]:
    return next((grade for grade in OPEN_GRADES if round(percent) <= grade[1]), OPEN_GRADES[-1])


def _plaque(reading: Reading, is_stented: Flags) -> Plaque | None:
    """Mixed, where more than a speck of it is free of calcium."""
    is_calcium = (reading.calcium >= LIKELY) & ~is_stented
    is_soft = reading.soft_plaque >= LIKELY
    # Motion and noise leave bright specks too.
    sure = reading.calcium - np.max([reading.motion, reading.step, reading.noise], axis=0) / 2
    if not lasting(is_calcium, 2 * STEP_MM).any() or sure[is_calcium].max() < SURELY_CALCIUM:
        return Plaque.NON_CALCIFIED if is_soft.any() else None
    return Plaque.MIXED if (is_soft & ~is_calcium).sum() * STEP_MM >= SHORTEST_READABLE_MM else Plaque.CALCIFIED
