"""Each vessel's smooth centerline and its lumen, section by section: read in the CT, or else measured in a mask."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from coronode.anatomy.field import Field
from coronode.anatomy.lesions import LEAST_SOFT_STENOSIS, LIKELY, UNGRADABLE_ERROR, Verdict, runs
from coronode.anatomy.naming import Naming
from coronode.anatomy.recentring import read_twice
from coronode.anatomy.sections import OPEN_LUMEN, STEP_MM, cut, lasting
from coronode.anatomy.tree import HEADING_NODES, MIN_OPEN_RADIUS_MM, NO_PARENT, Flags, Nodes, Tree
from coronode.core.analysis import Centerline, Ending, Lesion, Stretch, Unreadable
from coronode.core.curves import arc_lengths, norm, resample, smooth, tangents, unit
from coronode.core.geometry import Floats, Point, Points
from coronode.core.reading import Reading, ReadLines
from coronode.core.segments import SEGMENTS, Segment

SMOOTHING_MM = 1.2
MAX_LEAD_IN_MM = 4.0
READ_LEAD_IN_MM = 7.0  # back from the root, to reach the aorta
MAX_SINUS_MM = 8.0  # of a path that is still in the aorta
CONTEXT_NODES = 15  # before and after a vessel, which the reader sees too
GAP_MARGIN_MM = 1.0  # A mask's lumen fades towards a gap, which is not a narrowing.
CUT_END_MM = 1.0  # A section this close to where a mask was cut off is partly outside it.
FINEST_VESSEL_MM = 1.3
LONG_GAP_MM = 4.0
SHORTEST_GUESS_MM = 8.0  # A line does not stray far in a shorter gap, which may be a tight stenosis.
FORK_MM = 5.0
TAKE_OFF_MM = 2.0
LEFT_STEM_MM = 15.0
TIP_MM = 15.0
TIP_SHARE = 0.85
FROM_THE_OSTIUM = ("LAD", "Cx", "RCA")


@dataclass(frozen=True, eq=False)
class Vessel:
    """Evenly spaced sections. The flags say what each may be used for."""

    name: str
    parent: str | None
    points: Points
    segments: NDArray[np.uint8]
    areal_diameters_mm: Floats
    outlines: Floats
    is_own: Flags  # not in the lumen of the vessel that it leaves
    is_open: Flags  # with a lumen to draw
    is_joined: Flags  # without one, though there is a vessel beyond
    is_unreadable: Flags
    is_assessable: Flags  # with a diameter to tell
    is_tip: Flags
    goes_on: bool  # into other vessels
    reading: Reading | None = None  # both None for a mask without its CT
    verdict: Verdict | None = None
    ending: Ending = Ending.TAPERED

    @property
    def steps_mm(self) -> Floats:
        return np.diff(arc_lengths(self.points), prepend=0)

    @property
    def centerline(self) -> Centerline:
        diameters = np.where(self.is_assessable, self.areal_diameters_mm, np.nan)
        healthy = None
        if self.reading:
            healthy = np.where(self.reading.vessel >= LIKELY, self.reading.healthy_diameters_mm, np.nan)
        return Centerline(
            self.name, self.points, self.segments, diameters, healthy, self.outlines, self.parent, self.ending
        )

    def lesions(self) -> Iterator[Lesion]:
        for span in self.verdict.lesions if self.verdict else ():
            yield Lesion(*self._place(span.sections, span.tightest), span.percent, span.range, span.plaque)

    def unreadable(self) -> Iterator[Unreadable]:
        if self.verdict:
            for run in self._runs_by_segment(self.is_unreadable):
                yield Unreadable(*self._place(run), self.verdict.causes[run.start])

    def stents(self) -> Iterator[Stretch]:
        if self.verdict:
            yield from (Stretch(*self._place(run)) for run in self._runs_by_segment(self.verdict.is_stented))

    def _runs_by_segment(self, flags: Flags) -> list[slice]:
        parts = (runs(flags & self.is_own & (self.segments == number)) for number in np.unique(self.segments))
        return sorted((run for part in parts for run in part), key=lambda run: run.start)

    def _place(self, run: slice, at: int | None = None) -> tuple[Segment, str, float, float, Point]:
        """A section stands for the half step on either side of it."""
        at, along = (run.start + run.stop - 1) // 2 if at is None else at, arc_lengths(self.points)
        start, end = max(along[run.start] - STEP_MM / 2, 0), min(along[run.stop - 1] + STEP_MM / 2, along[-1])
        return Segment(self.segments[at]), self.name, float(start), float(end), self.points[at]


class _Course(NamedTuple):
    """A vessel in the tree."""

    name: str
    nodes: Nodes  # its own
    path: Nodes  # of its centerline: from the ostium, or from the node that it leaves


def lacks_left_main(vessels: list[Vessel]) -> bool:
    """Only when both arteries are seen from their ostia on. A gap there may be a blocked left main."""
    by_name = {vessel.name: vessel for vessel in vessels}
    stem = round(LEFT_STEM_MM / STEP_MM)
    return "LM" not in by_name and all(n in by_name and not by_name[n].is_joined[:stem].any() for n in ("LAD", "Cx"))


def measure_vessels(naming: Naming, source: ReadLines | Field) -> list[Vessel]:
    """With the reader, or else from a map of the lumen."""
    tree = naming.placed.tree
    courses = [
        _Course(name, nodes, tree.path(nodes[-1])[0 if name in FROM_THE_OSTIUM else -len(nodes) - 1 :])
        for name, nodes in (*naming.vessels(), *_other_branches(naming))
    ]
    vessel_of = {node: course.name for course in courses for node in course.nodes.tolist()}
    parents = [vessel_of.get(tree.parents[c.path[0]] if c.path[0] == c.nodes[0] else c.path[0]) for c in courses]
    parents = [None if c.name in FROM_THE_OSTIUM else parent for c, parent in zip(courses, parents, strict=True)]
    if isinstance(source, Field):
        return [_measured(*each, naming, source) for each in zip(courses, parents, strict=True)]
    read = read_twice([_with_context(course, tree) for course in courses], source)
    return [_read(course, parent, *each, naming) for course, parent, each in zip(courses, parents, read, strict=True)]


def _with_context(course: _Course, tree: Tree) -> Floats:
    """Rows of a point and its place among the path's nodes, which is below 0 before them. It starts in the aorta."""
    before = tree.path(course.path[0])[-CONTEXT_NODES - 1 : -1]
    nodes = np.r_[before, course.path, tree.onward(course.path[-1])[1:CONTEXT_NODES]]
    rows = np.c_[tree.points[nodes], np.arange(len(nodes)) - len(before)]
    if tree.parents[nodes[0]] == NO_PARENT:
        rows = np.vstack([rows[0] - READ_LEAD_IN_MM * np.r_[tree.heading(nodes[0]), 1], rows])
    rows = resample(rows, STEP_MM)
    return np.column_stack([smooth(rows[:, :3], SMOOTHING_MM / STEP_MM), rows[:, 3]])


def _read(course: _Course, parent: str | None, line: Floats, reading: Reading, naming: Naming) -> Vessel:
    tree, places = naming.placed.tree, line[:, 3]
    first, last = np.searchsorted(places, [-1e-6, len(course.path) - 1 + 1e-6])
    if tree.parents[course.path[0]] == NO_PARENT and parent is None:
        first = _mouth(reading, first)
    first = min(first, last - 2)
    kept = slice(max(first, 0), max(last, 2))
    points, segments = line[kept, :3], _segments(naming, course, places[kept])
    is_own = np.zeros(len(line), bool)
    is_own[kept] = _own(course, tree, points, segments)
    reading = _without_steps_at_forks(reading, line[:, :3], tree)
    radii = np.interp(places, np.arange(len(course.path)), tree.radii[course.path])
    is_guessed = lasting(radii < MIN_OPEN_RADIUS_MM, SHORTEST_GUESS_MM)
    if parent:  # A line may cut the corner into its branch, and the fat there passes for a stenosis.
        is_guessed |= (np.cumsum(is_own) * STEP_MM <= TAKE_OFF_MM) & (reading.narrowing_errors >= UNGRADABLE_ERROR)
    verdict = Verdict.of(reading, is_own, is_guessed, segments[-1] != Segment.OTHER).within(kept)
    reading = reading[kept]
    is_unreadable, is_there = verdict.causes.astype(bool), reading.vessel >= LIKELY
    is_open = is_there & (reading.occluded < LIKELY)
    diameters = np.where(verdict.is_occluded, 0, reading.diameters_mm)
    goes_on = bool(tree.children[course.nodes[-1]])
    is_joined = ~is_open & (goes_on | np.logical_or.accumulate(is_open[::-1])[::-1])
    is_tip = _tapering_tip(reading.healthy_diameters_mm) & (not goes_on)
    flags = is_own[kept], is_open, is_joined, is_unreadable, is_there & ~is_unreadable, is_tip
    return Vessel(course.name, parent, points, segments, diameters, reading.outlines, *flags, goes_on, reading, verdict)


def _without_steps_at_forks(reading: Reading, points: Points, tree: Tree) -> Reading:
    """Where branches part slowly, a line jogs from their common lumen into one. A narrowing there stays in doubt."""
    is_at_a_fork = (norm(points[:, None] - tree.points[tree.is_fork]) <= FORK_MM).any(axis=1)
    jog = reading.step * (is_at_a_fork & (reading.narrowings < LEAST_SOFT_STENOSIS))
    return replace(reading, step=reading.step - jog, calcium=reading.calcium * (1 - jog))  # The overlap is bright.


def _mouth(reading: Reading, root: int) -> int:
    """The first section outside the aorta. The tree's root may lie on either side of it."""
    near = reading[: root + round(MAX_SINUS_MM / STEP_MM)]
    is_outside = near.aorta >= LIKELY
    is_outside[:root] |= near.vessel[:root] < LIKELY
    return int(np.flatnonzero(is_outside).max(initial=-1)) + 1


def _measured(course: _Course, parent: str | None, naming: Naming, lumen: Field) -> Vessel:
    tree = naming.placed.tree
    points, places = _axis(naming, course.path, lumen)
    segments = _segments(naming, course, places)
    _, diameters, is_open, outlines = cut(points, tangents(points), lumen, tree.radii[course.path].max())
    is_own, goes_on = _own(course, tree, points, segments), bool(tree.children[course.nodes[-1]])
    if tree.parents[course.path[0]] == NO_PARENT:
        count = min(round(CUT_END_MM / STEP_MM), len(points) - 1)
        diameters[:count] = np.maximum(diameters[:count], diameters[count])
    is_tip, is_joined = _tapering_tip(diameters) & (not goes_on), _gaps(is_open, diameters, goes_on)
    is_clear = ~ndimage.binary_dilation(is_joined, np.ones(2 * round(GAP_MARGIN_MM / STEP_MM) + 1))
    # A branch's first sections cut through its parent; they show the branch's own first diameter.
    usable = np.flatnonzero(is_clear & is_open & (is_own | (segments != segments[-1])))
    if len(usable):
        diameters = np.interp(np.arange(len(diameters)), usable, diameters[usable])
    flags = is_own, is_open, is_joined, is_joined, is_clear & bool(len(usable)), is_tip
    return Vessel(course.name, parent, points, segments, diameters, outlines, *flags, goes_on)


def _gaps(is_open: Flags, diameters: Floats, goes_on: bool) -> Flags:
    """A tip as fine as a voxel comes and goes, which is no finding."""
    resolved = is_open & (diameters >= FINEST_VESSEL_MM)
    is_long = lasting(~is_open, LONG_GAP_MM)
    return np.asarray(~is_open & (goes_on | is_long | np.logical_or.accumulate(resolved[::-1])[::-1]))


def _segments(naming: Naming, course: _Course, places: Floats) -> NDArray[np.uint8]:
    """A segment runs from its parent's last node to its own last."""
    _, own, path = course
    nodes = path[np.clip(np.ceil(places - 1e-6).astype(int), 0, len(path) - 1)]
    is_branch = naming.placed.tree.parents[own[0]] == path[0] and len(path) == len(own) + 1
    return np.asarray(naming.segments[np.maximum(nodes, own[0]) if is_branch else nodes])


def _own(course: _Course, tree: Tree, points: Points, segments: NDArray[np.uint8]) -> Flags:
    if course.name not in FROM_THE_OSTIUM:
        return _outside_parent(tree, points, course.nodes)
    return np.isin(segments, [segment for segment, each in SEGMENTS.items() if each.vessel == course.name])


def _other_branches(naming: Naming) -> Iterator[tuple[str, Nodes]]:
    tree, left_over = naming.placed.tree, naming.segments == Segment.OTHER
    count = 0
    while left_over.any():
        nodes = tree.onward(int(left_over.argmax()))
        nodes = nodes[np.logical_and.accumulate(left_over[nodes])]
        left_over[nodes] = False
        if tree.steps_mm[nodes].sum() >= 2 * STEP_MM:
            count += 1
            yield f"other-{count}", nodes


def _axis(naming: Naming, path: Nodes, lumen: Field) -> tuple[Points, Floats]:
    """The path, moved to the middle of its cross-sections and smoothed, with each point's place among its nodes."""
    tree = naming.placed.tree
    rows = np.c_[tree.points[path], np.arange(len(path))]
    if tree.parents[path[0]] == NO_PARENT:
        rows = np.vstack([np.r_[_ostium(naming, path, lumen), 0], rows])
    rows = resample(rows, STEP_MM)
    points = smooth(rows[:, :3], SMOOTHING_MM / STEP_MM)
    centres = cut(points, tangents(points), lumen, tree.radii[path].max()).centres
    centres[[0, -1]] = points[[0, -1]]
    rows = resample(np.c_[smooth(centres, SMOOTHING_MM / STEP_MM), rows[:, 3]], STEP_MM)
    return rows[:, :3], rows[:, 3]


def _ostium(naming: Naming, path: Nodes, lumen: Field) -> Points:
    """The tree starts a radius inside the lumen; the vessel starts where the lumen does."""
    points, chambers = naming.placed.tree.points[path[:HEADING_NODES]], naming.placed.frame.chambers
    behind = points[0] + np.arange(0, MAX_LEAD_IN_MM, 0.25)[:, None] * unit(points[0] - points[-1])
    inside = lumen(behind) >= OPEN_LUMEN
    if chambers:
        inside &= ~chambers.deep_in_aorta(behind)
    return np.asarray(behind[max(np.logical_and.accumulate(inside).sum() - 2, 0)])


def _outside_parent(tree: Tree, points: Points, nodes: Nodes) -> Flags:
    origin = tree.parents[nodes[0]]
    siblings = [] if origin == NO_PARENT else [child for child in tree.children[origin] if child != nodes[0]]
    if not siblings:
        return np.ones(len(points), bool)
    parent = np.concatenate([[origin], *(tree.onward(sibling)[:10] for sibling in siblings)])
    clear = (norm(points[:, None] - tree.points[parent]) > tree.radii[parent] + STEP_MM).all(axis=1)
    clear[-1] = True
    return np.logical_or.accumulate(clear)


def _tapering_tip(diameters: Floats) -> Flags:
    """The last stretch, from where the vessel never again has its calibre. A stenosis opens up again."""
    tip = round(TIP_MM / STEP_MM)
    keeps_calibre = np.flatnonzero(diameters >= TIP_SHARE * np.median(diameters[-tip:]))
    return np.arange(len(diameters)) > min(keeps_calibre[-1], len(diameters) - 1 - round(CUT_END_MM / STEP_MM))
