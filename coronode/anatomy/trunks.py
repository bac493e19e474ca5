"""Which paths through the trees are the RCA, the LAD, the circumflex and the PDA.

A path's score is the most progress that it reaches, so a vessel that strays at its end keeps what it earned.
"""

from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from coronode.anatomy.frame import HeartFrame, Placed
from coronode.anatomy.grooves import (
    APICAL_TO_BASAL_MM,
    cx_progress,
    lad_progress,
    off_anterior_groove,
    pda_progress,
    rca_progress,
)
from coronode.anatomy.tree import Nodes, Tree
from coronode.core.analysis import Side
from coronode.core.curves import norm
from coronode.core.geometry import Floats, Point

TAIL_WEIGHT = 0.04  # Of two paths that earn the same, the one with more lumen is the vessel.
JOINED_SHARE = 0.4  # of its progress for a gap, so that an unbroken vessel goes before a joined one
MAX_LEFT_MAIN_MM = 70.0  # One from the wrong sinus has far to go.
MIN_SCORE_MM = 3.0
CANDIDATES = 6
CLOSE_SCORE_MM = 4.0
CLOSE_PDA_SHARE = 0.85
RING_SHARE = 0.7  # of a step, for it to count as going round the ring
MIN_DIAGONAL_NODES = 10
MAX_TURN_NODES = 20  # from where a diagonal starts to where it is out of the groove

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


def shared_nodes(first: Nodes, second: Nodes) -> int:
    """How many nodes two paths have in common before they part."""
    count = min(len(first), len(second))
    return int((first[:count] == second[:count]).sum())


def likely_trunks(placed: Placed) -> list[Trunks]:
    """The best choice for the whole heart, then those that score nearly as well."""
    options = [_candidates(placed.tree, rule(placed)) for rule in (lad_progress, cx_progress, rca_progress)]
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
        return Placed(tree, HeartFrame.from_ostia(ostia, tree.points[nodes[goes_round]], tree.points[lad]))

    placed = Placed(tree, HeartFrame.from_ostia(ostia, np.empty((0, 3)), np.empty((0, 3))))
    if Side.RIGHT in ostia:
        placed = refitted(placed, tree.onward(tree.roots[norm(tree.points[tree.roots] - ostia[Side.RIGHT]).argmin()]))
    trunks = likely_trunks(placed)[0]
    return refitted(placed, np.r_[trunks.rca, trunks.cx[placed.along_mm[trunks.cx] <= 0]], trunks.lad)


def likely_pdas(placed: Placed, trunks: Trunks) -> list[Nodes]:
    """The best path down the inferior interventricular groove, then those nearly as good; or one empty path."""
    tree = placed.tree
    earned = tree.sum_from_root(pda_progress(placed))
    found = []
    for leaf in tree.leaves:
        path = tree.path(leaf)
        if shared_nodes(path, trunks.lad) < max(shared_nodes(path, trunks.rca), shared_nodes(path, trunks.cx)):
            found.append(Candidate(earned[leaf], path, earned[path]))
    found = [candidate for candidate in found if candidate.score_mm >= MIN_SCORE_MM]
    found.sort(key=lambda candidate: -candidate.score_mm)
    return [c.path for c in found if c.score_mm >= CLOSE_PDA_SHARE * found[0].score_mm] or [ABSENT]


def _candidates(tree: Tree, progress: Floats) -> list[Candidate]:
    earned, lumen = tree.sum_from_root(progress), tree.sum_from_root(tree.steps_mm * tree.radii)
    paths = [path for leaf in tree.leaves if earned[path := tree.path(leaf)].max() >= MIN_SCORE_MM]
    seen = tree.sum_from_root(np.where(tree.gap_steps_mm > 0, np.minimum(progress, JOINED_SHARE * progress), progress))
    found = [Candidate(seen[path].max() + TAIL_WEIGHT * lumen[path[-1]], path, earned[path]) for path in paths]
    return [*sorted(found, key=lambda candidate: -candidate.score_mm)[:CANDIDATES], Candidate(0, ABSENT, np.empty(0))]


def _fit_together(candidates: tuple[Candidate, ...], tree: Tree) -> bool:
    """Trunks with a common stem part near the ostium, and each then earns its name by itself."""
    for one, other in permutations(candidates, 2):
        if shared := shared_nodes(one.path, other.path):
            own_mm = one.earned_mm[shared - 1 :].max() - one.earned_mm[shared - 1]
            if own_mm < MIN_SCORE_MM or tree.from_root_mm[one.path[shared - 1]] > MAX_LEFT_MAIN_MM:
                return False
    return True


def _while_in_groove(placed: Placed, lad: Nodes) -> Nodes:
    """Where the LAD is lost at a diagonal, the path carries on into that diagonal."""
    apical_mm, basal_mm = APICAL_TO_BASAL_MM
    along_mm = placed.along_mm[lad]
    last = np.flatnonzero((off_anterior_groove(placed)[lad] < 0.5) & (along_mm < apical_mm)).max(initial=0)
    if not last or along_mm[last] > basal_mm or len(lad) - last < MIN_DIAGONAL_NODES:
        return lad
    turn = (along_mm - 2 * placed.lateral_mm[lad].clip(0))[: last + 1].argmax()
    return lad[: max(turn + 1, last - MAX_TURN_NODES)]
