"""From files to one analysis: the best series of a study, and its next phase if that one fails."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from coronode.core.analysis import Analysis, Concern, Status
from coronode.core.refusal import Refusal
from coronode.core.segments import SEGMENTS
from coronode.models.loading import Models
from coronode.pipeline.analyze import analyze
from coronode.series.contrast import shows_contrast
from coronode.series.gaps import check_gaps
from coronode.series.headers import read_headers
from coronode.series.inputs import open_input
from coronode.series.loading import load_scan
from coronode.series.ranking import Ranking, rank
from coronode.series.rules import Rules
from coronode.series.scan import Scan
from coronode.series.stack import Stack

MAX_ATTEMPTS = 3
MAX_RESULTS = 2  # An occluded vessel is lost in every phase.
LOST_VESSEL = (Concern.VESSEL_ENDS_EARLY, Concern.OSTIUM_NOT_FOUND)

Progress = Callable[[str], None]


def _quiet(stage: str) -> None:
    pass


def analyze_path(path: Path, models: Models, progress: Progress = _quiet) -> tuple[Scan, Analysis]:
    """A DICOM folder or file, or a NIfTI or NRRD file."""
    return analyze_input(open_input(path), models, progress)


def analyze_input(opened: Scan | Ranking, models: Models, progress: Progress = _quiet) -> tuple[Scan, Analysis]:
    if isinstance(opened, Ranking):
        return analyze_ranking(opened, models, progress)
    return opened, analyze(opened.ct, models, progress)


def analyze_study(
    files: Iterable[Path], models: Models, rules: Rules, progress: Progress = _quiet
) -> tuple[Scan, Analysis]:
    return analyze_ranking(rank(read_headers(files), rules), models, progress)


def analyze_ranking(ranking: Ranking, models: Models, progress: Progress = _quiet) -> tuple[Scan, Analysis]:
    ranking.require_candidates()
    reasons = dict(ranking.why_not_first)
    results: dict[Stack, tuple[Scan, Analysis]] = {}
    refusals = []
    untried = (s for s in _enhanced_first(ranking.candidates, reasons) if _could_improve(s, results))
    for stack in islice(untried, MAX_ATTEMPTS):
        try:
            results[stack] = _analyze_stack(stack, models, progress)
        except Refusal as refusal:
            refusals.append(refusal)
            reasons[stack] = f"it was refused: {str(refusal).removesuffix('.')}"
            continue
        reasons[stack] = "it was analysed too, and showed no more of the main vessels"
        if is_complete(results[stack][1]) or len(results) == MAX_RESULTS:
            break
    if not results:
        raise refusals[0]
    chosen = min(results, key=lambda stack: _shortfall(results[stack][1]))  # The first wins a tie.
    scan, analysis = results[chosen]
    assert scan.source
    others = (stack.passed_over(reasons[stack]) for stack in ranking.candidates if stack is not chosen)
    source = replace(scan.source, passed_over=(*others, *ranking.unusable))
    return replace(scan, source=source), replace(analysis, source=source)


def is_complete(analysis: Analysis) -> bool:
    """No main vessel is lost, so no other phase is tried."""
    return not any(_shortfall(analysis))


def _shortfall(analysis: Analysis) -> tuple[int, int]:
    """Less is better."""
    findings = analysis.arteries.findings
    lost = sum(f.status is Status.NOT_VISUALIZED and SEGMENTS[f.segment].is_main for f in findings)
    return lost, sum(note.concern in LOST_VESSEL for note in analysis.notes)


def _enhanced_first(candidates: tuple[Stack, ...], reasons: dict[Stack, str]) -> Iterator[Stack]:
    """Samples each candidate only when its turn comes. If none shows contrast, the analysis judges the best."""
    doubtful = []
    for stack in candidates:
        try:
            if len(candidates) == 1 or shows_contrast(stack):
                yield stack
                continue
            reasons[stack] = "its sampled slices show no contrast"
        except Refusal as refusal:
            reasons[stack] = f"it was refused: {str(refusal).removesuffix('.')}"
        doubtful.append(stack)
    if len(doubtful) == len(candidates):
        yield doubtful[0]


def _could_improve(stack: Stack, analysed: Iterable[Stack]) -> bool:
    """Another kernel or a reformat of the same phase shows the same motion."""
    return all(
        stack.is_axial and (stack.phase.label is None or stack.phase.label != other.phase.label) for other in analysed
    )


def _analyze_stack(stack: Stack, models: Models, progress: Progress) -> tuple[Scan, Analysis]:
    progress(f"Reading {stack.label}")
    scan = load_scan(stack)
    analysis = analyze(scan.ct, models, progress)
    scan = replace(scan, notes=(*scan.notes, *check_gaps(stack, analysis)))
    return scan, replace(analysis, notes=(*analysis.notes, *scan.notes))
