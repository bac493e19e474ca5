"""Which paths through the trees are the RCA, the LAD, the circumflex and the PDA.

Each step earns what it gains along the vessel's groove and pays for leaving it, in millimetres. A path's score is the
best total that it reaches, so a vessel that strays at its end keeps what it earned.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from coronode.anatomy.curves import across, ramp, unit
from coronode.anatomy.frame import Frame
from coronode.anatomy.tree import NO_PARENT, Nodes, Tree
from coronode.core.geometry import Floats
from coronode.core.segments import Structure

MAX_DISTANCE_TO_LA_MM = 25.0  # Ren et al. 2023
MAX_DISTANCE_TO_LV_MM = 30.0
NEARNESS_WEIGHT = 0.3
ATRIAL_SLACK_MM = 10.0  # An estimated ring may lie this far to the apex of the real one.
STRAYING_COST = 0.8
TAIL_WEIGHT = 0.08  # Of two paths that earn the same, the one with more lumen is the vessel.
MAX_LEFT_MAIN_MM = 30.0
MIN_TRUNK_SCORE_MM = 3.0
MIN_TRUNK_MM = 5.0
CANDIDATES = 6
CLOSE_SCORE_MM = 4.0

INFERIOR_DEGREES = (125, 150)  # round the ring, where the diaphragmatic surface begins
PDA_REACH_MM = 22.0  # from the inferior interventricular groove
MIN_PDA_SCORE_MM = 4.0

ABSENT: Nodes = np.empty(0, np.intp)


class Candidate(NamedTuple):
    score_mm: float
    path: Nodes


class Trunks(NamedTuple):
    """Each from its ostium to its tip, or empty."""

    lad: Nodes
    cx: Nodes
    rca: Nodes


@dataclass(frozen=True, eq=False)
class Placed:
    """A tree on a heart: each node's position in the frame."""

    tree: Tree
    frame: Frame

    @cached_property
    def degrees(self) -> Floats:
        return self.frame.degrees(self.tree.points)

    @cached_property
    def along_mm(self) -> Floats:
        return self.frame.along_mm(self.tree.points)

    @cached_property
    def apical_mm(self) -> Floats:
        return self.frame.apical_mm(self.tree.points)

    @cached_property
    def lateral_mm(self) -> Floats:
        return self.frame.lateral_mm(self.tree.points)

    @cached_property
    def leftward_steps_mm(self) -> Floats:
        """How far each step goes round the ring."""
        outward = unit(across(self.tree.points - self.frame.centre, self.frame.axis))
        return np.asarray((self.tree.steps * np.cross(outward, self.frame.axis)).sum(axis=1))

    @cached_property
    def off_ring_mm(self) -> Floats:
        slack = ATRIAL_SLACK_MM if self.frame.chambers is None else 0
        return np.maximum(np.maximum(self.apical_mm, -self.apical_mm - slack), 0)

    def gain(self, values: Floats) -> Floats:
        """The change from each node's parent."""
        return np.where(self.tree.parents == NO_PARENT, 0, values - values[self.tree.parents])


def shared_nodes(first: Nodes, second: Nodes) -> int:
    """How many nodes two paths have in common before they part."""
    count = min(len(first), len(second))
    return int((first[:count] == second[:count]).sum())


def likely_trunks(placed: Placed) -> list[Trunks]:
    """The best choice for the whole heart, then those that score nearly as well."""
    options = [_candidates(placed.tree, rule(placed)) for rule in (lad_rewards, cx_rewards, rca_rewards)]
    scored = [
        (lad.score_mm + cx.score_mm + rca.score_mm, trunks)
        for lad, cx, rca in product(*options)
        if _fit_together(trunks := Trunks(lad.path, cx.path, rca.path), placed.tree)
    ]
    scored.sort(key=lambda choice: -choice[0])
    return [trunks for score, trunks in scored[:CANDIDATES] if score >= scored[0][0] - CLOSE_SCORE_MM]


def lad_rewards(placed: Placed) -> Floats:
    """Towards the apex, by the septum, over the top of the heart."""
    round_the_ring = ramp(np.abs(placed.degrees), 60, 90) * ramp(placed.along_mm, 55, 40)
    # Without chambers the groove's place is unknown, but diagonals all lie to its left.
    off_groove = np.abs(placed.lateral_mm + (15 if placed.frame.chambers is None else 0))
    progress = placed.gain(placed.along_mm) - STRAYING_COST * placed.gain(off_groove) * ramp(placed.along_mm, -5, 10)
    over_the_rv = ramp(placed.lateral_mm, -25, -35) * ramp(placed.along_mm, 55, 40)
    return progress - placed.tree.steps_mm * np.maximum(round_the_ring, over_the_rv)


def cx_rewards(placed: Placed) -> Floats:
    """Round the ring to the left, near both the left atrium and the left ventricle."""
    rewards = _ring_rewards(placed, +1)
    if chambers := placed.frame.chambers:
        near_la = chambers.distance_mm(placed.tree.points, Structure.LA) <= MAX_DISTANCE_TO_LA_MM
        near_lv = chambers.distance_mm(placed.tree.points, Structure.LV) <= MAX_DISTANCE_TO_LV_MM
        rewards += NEARNESS_WEIGHT * placed.tree.steps_mm * (near_la.astype(int) + near_lv - 2)
    return rewards


def rca_rewards(placed: Placed) -> Floats:
    """Round the ring to the right, as far as it goes."""
    return _ring_rewards(placed, -1)


def _ring_rewards(placed: Placed, sense: int) -> Floats:
    in_groove = ramp(placed.off_ring_mm, 20, 5)
    progress = sense * placed.leftward_steps_mm
    # Leaving the root, both arteries cross the ring before they follow it.
    straying = np.maximum(placed.gain(placed.off_ring_mm), 0) * ramp(placed.tree.from_root_mm, 10, 20)
    return np.minimum(progress, progress * in_groove) - straying


def likely_pdas(placed: Placed, trunks: Trunks) -> list[Nodes]:
    """The best path down the inferior interventricular groove, then those nearly as good; or one empty path."""
    tree = placed.tree
    inferior = ramp(np.abs(placed.degrees), *INFERIOR_DEGREES)
    in_groove = ramp(np.abs(placed.lateral_mm), PDA_REACH_MM, PDA_REACH_MM / 4)
    off_the_ring = ramp(placed.gain(placed.along_mm) / np.maximum(tree.steps_mm, 1e-6), 0.3, 0.6)
    earned = tree.sum_from_root(placed.gain(placed.along_mm) * inferior * in_groove * off_the_ring)
    found = []
    for leaf in tree.leaves:
        path = tree.path(leaf)
        if shared_nodes(path, trunks.lad) < max(shared_nodes(path, trunks.rca), shared_nodes(path, trunks.cx)):
            found.append(Candidate(earned[leaf], path))
    found = sorted((c for c in found if c.score_mm >= MIN_PDA_SCORE_MM), key=lambda c: -c.score_mm)
    return [c.path for c in found if c.score_mm >= 0.85 * found[0].score_mm] or [ABSENT]


def _candidates(tree: Tree, rewards: Floats) -> list[Candidate]:
    earned, lumen = tree.sum_from_root(rewards), tree.sum_from_root(tree.steps_mm * tree.radii)
    paths = [tree.path(leaf) for leaf in tree.leaves]
    found = [
        Candidate(earned[p].max() + TAIL_WEIGHT * lumen[p[-1]], p)
        for p in paths
        if earned[p].max() >= MIN_TRUNK_SCORE_MM
    ]
    return [*sorted(found, key=lambda candidate: -candidate.score_mm)[:CANDIDATES], Candidate(0, ABSENT)]


def _fit_together(trunks: Trunks, tree: Tree) -> bool:
    """Two trunks part near the ostium, if they share one, and each has a course of its own."""
    for first, second in ((trunks.lad, trunks.cx), (trunks.lad, trunks.rca), (trunks.cx, trunks.rca)):
        if shared := shared_nodes(first, second):
            parting_mm = tree.from_root_mm[first[shared - 1]]
            if parting_mm > min(MAX_LEFT_MAIN_MM, tree.from_root_mm[[first[-1], second[-1]]].min() - MIN_TRUNK_MM):
                return False
    return True
