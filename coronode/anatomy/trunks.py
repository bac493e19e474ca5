"""Which paths through the trees are the RCA, the LAD, the circumflex and the PDA.

Each step earns what it gains along the vessel's groove and pays for leaving it, in millimetres. A path's score is the
best total that it reaches, so a vessel that strays at its end keeps what it earned.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from coronode.anatomy.curves import across, norm, ramp, unit
from coronode.anatomy.frame import RING_RADIUS_MM, Frame
from coronode.anatomy.tree import NO_PARENT, Nodes, Tree
from coronode.core.analysis import Side
from coronode.core.geometry import Floats, Point
from coronode.core.segments import Structure

MAX_DISTANCE_TO_LA_MM = 25.0  # Ren et al. 2023
MAX_DISTANCE_TO_LV_MM = 30.0
NEARNESS_WEIGHT = 0.3
ATRIAL_SLACK_MM = 15.0  # An estimated ring may lie this far to the apex of the real one.
GROOVE_EDGE_MM = (14.0, 26.0)  # to the left of the anterior interventricular groove
ESTIMATED_GROOVE_EDGE_MM = (24.0, 36.0)
MID_VENTRICLE_MM = 50.0  # from the ring
STRAYING_COST = 0.8
TAIL_WEIGHT = 0.04  # Of two paths that earn the same, the one with more lumen is the vessel.
MAX_LEFT_MAIN_MM = 70.0  # One from the wrong sinus has far to go.
MIN_TRUNK_SCORE_MM = 3.0
RING_SHARE = 0.7
CANDIDATES = 6
CLOSE_SCORE_MM = 4.0

INFERIOR_DEGREES = (100, 130)  # round the ring, where the diaphragmatic surface begins
PDA_SCATTER_MM = 14.0  # from the inferior interventricular groove
ESTIMATED_PDA_SCATTER_MM = 20.0
MIN_PDA_SCORE_MM = 3.0

ABSENT: Nodes = np.empty(0, np.intp)


class Candidate(NamedTuple):
    score_mm: float
    path: Nodes
    earned_mm: Floats  # up to each node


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
        (lad.score_mm + cx.score_mm + rca.score_mm, Trunks(lad.path, cx.path, rca.path))
        for lad, cx, rca in product(*options)
        if _fit_together((lad, cx, rca), placed.tree)
    ]
    scored.sort(key=lambda choice: -choice[0])
    close = [trunks for score, trunks in scored[:CANDIDATES] if score >= scored[0][0] - CLOSE_SCORE_MM]
    return [trunks._replace(lad=_while_in_groove(placed, trunks.lad)) for trunks in close]


def place_by_shape(tree: Tree, ostia: dict[Side, Point]) -> Placed:
    """The ostia give a first frame. The arteries that then seem to follow the ring correct it, twice."""

    def refitted(placed: Placed, nodes: Nodes, lad: Nodes = ABSENT) -> Placed:
        goes_round = np.abs(placed.leftward_steps_mm[nodes]) >= RING_SHARE * tree.steps_mm[nodes]
        return Placed(tree, Frame.from_ostia(ostia, tree.points[nodes[goes_round]], tree.points[lad]))

    placed = Placed(tree, Frame.from_ostia(ostia, np.empty((0, 3)), np.empty((0, 3))))
    if Side.RIGHT in ostia:
        placed = refitted(placed, tree.onward(tree.roots[norm(tree.points[tree.roots] - ostia[Side.RIGHT]).argmin()]))
    trunks = likely_trunks(placed)[0]
    return refitted(placed, np.r_[trunks.rca, trunks.cx[placed.along_mm[trunks.cx] <= 0]], trunks.lad)


def lad_rewards(placed: Placed) -> Floats:
    """Towards the apex, by the septum, over the top of the heart."""
    basal = ramp(placed.along_mm, MID_VENTRICLE_MM + 5, MID_VENTRICLE_MM - 10)  # All vessels meet at the apex.
    round_the_ring = ramp(np.abs(placed.degrees), 60, 90) * basal
    # Without chambers the groove's place is unknown, but diagonals all lie to its left.
    off_groove = np.abs(placed.lateral_mm + (15 if placed.frame.chambers is None else 0))
    progress = placed.gain(placed.along_mm) - STRAYING_COST * placed.gain(off_groove) * ramp(placed.along_mm, -5, 10)
    over_the_rv = ramp(placed.lateral_mm, -25, -35) * basal
    over_the_lv = off_anterior_groove(placed) * basal
    astray: Floats = np.max([round_the_ring, over_the_rv, over_the_lv], axis=0)
    return progress - placed.tree.steps_mm * astray


def off_anterior_groove(placed: Placed) -> Floats:
    return ramp(placed.lateral_mm, *(GROOVE_EDGE_MM if placed.frame.chambers else ESTIMATED_GROOVE_EDGE_MM))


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
    in_groove = ramp(placed.off_ring_mm, 30, 5)
    # By angle, or a branch on the outside of the bend would earn more than the groove.
    progress = sense * RING_RADIUS_MM * np.radians((placed.gain(placed.degrees) + 180) % 360 - 180)
    # Leaving the root, both arteries cross the ring before they follow it.
    straying = np.maximum(placed.gain(placed.off_ring_mm), 0) * ramp(placed.tree.from_root_mm, 10, 20)
    return np.minimum(progress, progress * in_groove) - straying


def likely_pdas(placed: Placed, trunks: Trunks) -> list[Nodes]:
    """The best path down the inferior interventricular groove, then those nearly as good; or one empty path."""
    tree = placed.tree
    inferior = ramp(np.abs(placed.degrees), *INFERIOR_DEGREES)
    scatter_mm = PDA_SCATTER_MM if placed.frame.chambers else ESTIMATED_PDA_SCATTER_MM
    in_groove = np.exp(-((placed.lateral_mm / scatter_mm) ** 2))
    # The base tells most: towards the apex all branches draw together, and a PDA may be short.
    in_groove *= 0.2 + 0.8 * ramp(placed.along_mm, 45, 15)
    off_the_ring = ramp(placed.gain(placed.along_mm) / np.maximum(tree.steps_mm, 1e-6), 0.3, 0.6)
    earned = tree.sum_from_root(placed.gain(placed.along_mm) * inferior * in_groove * off_the_ring)
    found = []
    for leaf in tree.leaves:
        path = tree.path(leaf)
        if shared_nodes(path, trunks.lad) < max(shared_nodes(path, trunks.rca), shared_nodes(path, trunks.cx)):
            found.append(Candidate(earned[leaf], path, earned[path]))
    found = [candidate for candidate in found if candidate.score_mm >= MIN_PDA_SCORE_MM]
    found.sort(key=lambda candidate: -candidate.score_mm)
    return [c.path for c in found if c.score_mm >= 0.85 * found[0].score_mm] or [ABSENT]


def _candidates(tree: Tree, rewards: Floats) -> list[Candidate]:
    earned, lumen = tree.sum_from_root(rewards), tree.sum_from_root(tree.steps_mm * tree.radii)
    paths = [path for leaf in tree.leaves if earned[path := tree.path(leaf)].max() >= MIN_TRUNK_SCORE_MM]
    found = [Candidate(earned[path].max() + TAIL_WEIGHT * lumen[path[-1]], path, earned[path]) for path in paths]
    return [*sorted(found, key=lambda candidate: -candidate.score_mm)[:CANDIDATES], Candidate(0, ABSENT, np.empty(0))]


def _fit_together(candidates: tuple[Candidate, ...], tree: Tree) -> bool:
    """Trunks with a common stem part near the ostium, and each then earns its name by itself."""
    for one, other in permutations(candidates, 2):
        if shared := shared_nodes(one.path, other.path):
            own_mm = one.earned_mm[shared - 1 :].max() - one.earned_mm[shared - 1]
            if own_mm < MIN_TRUNK_SCORE_MM or tree.from_root_mm[one.path[shared - 1]] > MAX_LEFT_MAIN_MM:
                return False
    return True


def _while_in_groove(placed: Placed, lad: Nodes) -> Nodes:
    """Where the LAD is lost at a diagonal, the path carries on into that diagonal."""
    in_groove = (off_anterior_groove(placed)[lad] < 0.5) & (placed.along_mm[lad] <= MID_VENTRICLE_MM)
    if not in_groove.any() or placed.along_mm[lad[in_groove][-1]] > MID_VENTRICLE_MM - 10:
        return lad
    last = np.flatnonzero(in_groove)[-1]
    if len(lad) - last < 10:
        return lad
    keeping_on = placed.along_mm[lad[: last + 1]] - 2 * placed.lateral_mm[lad[: last + 1]].clip(0)
    return lad[: max(int(keeping_on.argmax()) + 1, last - 20)]
