"""Each vessel's smooth centerline and its diameters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from coronode.anatomy.clues import Clues
from coronode.anatomy.field import Field
from coronode.anatomy.naming import Naming
from coronode.anatomy.sections import OPEN_LUMEN, STEP_MM, cut, lasting, rays, stented, unresolved
from coronode.anatomy.tree import HEADING_NODES, NO_PARENT, Flags, Nodes, Tree
from coronode.core.analysis import Centerline
from coronode.core.curves import arc_lengths, norm, resample, smooth, tangents, unit
from coronode.core.geometry import Floats, Points
from coronode.core.segments import SEGMENTS, Segment

SMOOTHING_MM = 1.2
MAX_LEAD_IN_MM = 4.0
GAP_MARGIN_MM = 1.0  # The lumen fades towards a gap, which is not a narrowing.
CUT_END_MM = 1.0  # A section this close to where a mask was cut off is partly outside it.
MOUTH_SHARE = 0.7  # An open mouth shows blood this far out, and this much of the way round.
FINEST_VESSEL_MM = 1.3
LONG_GAP_MM = 4.0
LIKELY_OBSTRUCTION = 0.15
LEFT_STEM_MM = 15.0
TIP_MM = 15.0
TIP_SHARE = 0.85
FROM_THE_OSTIUM = ("LAD", "Cx", "RCA")


@dataclass(frozen=True, eq=False)
class Vessel:
    """Evenly spaced sections. The flags say what each may be used for."""

    name: str
    points: Points
    segments: NDArray[np.uint8]
    areal_diameters_mm: Floats
    is_own: Flags  # not in the lumen of the vessel that it leaves
    is_open: Flags
    is_stented: Flags
    is_joined: Flags  # without a lumen that can be resolved, though there is a vessel beyond
    is_tip: Flags

    @property
    def is_assessable(self) -> Flags:
        return self.is_open & ~self.is_near_gap

    @property
    def is_near_gap(self) -> Flags:
        margin = np.ones(2 * round(GAP_MARGIN_MM / STEP_MM) + 1)
        return np.asarray(ndimage.binary_dilation(self.is_joined | self.is_stented, margin))

    @property
    def steps_mm(self) -> Floats:
        return np.diff(arc_lengths(self.points), prepend=0)

    @property
    def centerline(self) -> Centerline:
        usable = np.flatnonzero(self.is_assessable & (self.is_own | (self.segments != self.segments[-1])))
        diameters = np.full(len(self.points), np.nan)
        if len(usable):
            # A branch's first sections cut through its parent; they show the branch's own first diameter.
            held = np.interp(np.arange(len(diameters)), usable, self.areal_diameters_mm[usable])
            diameters = np.where(self.is_near_gap, np.nan, held)
        return Centerline(self.name, self.points, self.segments, diameters)


def lacks_left_main(vessels: list[Vessel]) -> bool:
    """Only when both arteries are seen from their ostia on. A gap there may be a blocked left main."""
    by_name = {vessel.name: vessel for vessel in vessels}
    stem = round(LEFT_STEM_MM / STEP_MM)
    return "LM" not in by_name and all(n in by_name and not by_name[n].is_joined[:stem].any() for n in ("LAD", "Cx"))


def with_lumen_radii(tree: Tree, lumen: Field) -> Tree:
    """Until now a radius was that of the traced voxels, which the course map thickens."""
    axes = unit(tree.steps + tree.steps[tree.parents] + 1e-6)
    return replace(tree, radii=cut(tree.points, axes, lumen, tree.radii.max(initial=0)).diameters_mm / 2)


def measure_vessels(naming: Naming, clues: Clues) -> Iterator[Vessel]:
    for name, nodes in (*naming.vessels(), *_other_branches(naming)):
        yield _measure(name, nodes, naming, clues)


def _measure(name: str, nodes: Nodes, naming: Naming, clues: Clues) -> Vessel:
    tree = naming.placed.tree
    path = tree.path(nodes[-1])
    if name not in FROM_THE_OSTIUM:
        path = path[-len(nodes) - 1 :]
    points, segments = _axis(naming, path, nodes, clues.lumen)
    _, diameters, is_open = cut(points, tangents(points), clues.lumen, tree.radii[path].max())
    is_own = _named(segments, name) if name in FROM_THE_OSTIUM else _outside_parent(tree, points, nodes)
    goes_on = bool(tree.children[nodes[-1]])
    if tree.parents[path[0]] == NO_PARENT:
        diameters = _with_whole_mouth(points, diameters, clues)
    is_tip = np.zeros(len(points), bool) if goes_on else _tapering_tip(diameters)
    in_stent = stented(points, clues.ct, clues.blood_hu) if clues.ct else np.zeros(len(points), bool)
    is_joined = _gaps(is_open, diameters, goes_on)
    if clues.ct:
        is_joined |= unresolved(points, diameters, clues.ct, clues.blood_hu)
    if clues.obstruction:
        is_joined |= clues.obstruction(points) >= LIKELY_OBSTRUCTION
    return Vessel(name, points, segments, diameters, is_own, is_open, in_stent, is_joined & ~in_stent, is_tip)


def _with_whole_mouth(points: Points, diameters: Floats, clues: Clues) -> Floats:
    """The first sections are cut by the sinus, where the lumen map stops. Only the CT can tell that from a lesion."""
    count = min(round((MAX_LEAD_IN_MM if clues.ct else CUT_END_MM) / STEP_MM), len(points) - 1)
    following = diameters[count]
    inside = points[:count, None] + rays(tangents(points)[:count]) * MOUTH_SHARE * following / 2
    is_wide = clues.is_blood(inside).mean(axis=1) >= MOUTH_SHARE if clues.ct else np.ones(count, bool)
    return np.concatenate([np.maximum(diameters[:count], following * is_wide), diameters[count:]])


def _gaps(is_open: Flags, diameters: Floats, goes_on: bool) -> Flags:
    """A tip as fine as a voxel comes and goes, which is no finding."""
    resolved = is_open & (diameters >= FINEST_VESSEL_MM)
    is_long = lasting(~is_open, LONG_GAP_MM)
    return np.asarray(~is_open & (goes_on | is_long | np.logical_or.accumulate(resolved[::-1])[::-1]))


def _named(segments: NDArray[np.uint8], vessel: str) -> Flags:
    return np.isin(segments, [segment for segment, definition in SEGMENTS.items() if definition.vessel == vessel])


def _other_branches(naming: Naming) -> Iterator[tuple[str, Nodes]]:
    tree, left_over = naming.placed.tree, naming.segments == Segment.OTHER
    # An unnamed branch is not worth a join: what lies beyond one is too often a vein.
    left_over &= tree.sum_from_root(tree.gap_steps_mm * left_over) < LONG_GAP_MM
    count = 0
    while left_over.any():
        nodes = tree.onward(int(left_over.argmax()))
        nodes = nodes[np.logical_and.accumulate(left_over[nodes])]
        left_over[nodes] = False
        if tree.steps_mm[nodes].sum() >= 2 * STEP_MM:
            count += 1
            yield f"other-{count}", nodes


def _axis(naming: Naming, path: Nodes, own: Nodes, lumen: Field) -> tuple[Points, NDArray[np.uint8]]:
    """The path, moved to the middle of its cross-sections and smoothed, with each point's segment."""
    tree = naming.placed.tree
    rows = np.c_[tree.points[path], np.arange(len(path))]
    if tree.parents[path[0]] == NO_PARENT:
        rows = np.vstack([np.r_[_ostium(naming, path, lumen), 0], rows])
    rows = resample(rows, STEP_MM)
    points = smooth(rows[:, :3], SMOOTHING_MM / STEP_MM)
    centres = cut(points, tangents(points), lumen, tree.radii[path].max()).centres
    centres[[0, -1]] = points[[0, -1]]
    rows = resample(np.c_[smooth(centres, SMOOTHING_MM / STEP_MM), rows[:, 3]], STEP_MM)
    # A segment runs from its parent's last node to its own last.
    nodes = path[np.minimum(np.ceil(rows[:, 3] - 1e-6).astype(int), len(path) - 1)]
    is_branch = tree.parents[own[0]] == path[0] and len(path) == len(own) + 1
    return rows[:, :3], naming.segments[np.maximum(nodes, own[0]) if is_branch else nodes]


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
