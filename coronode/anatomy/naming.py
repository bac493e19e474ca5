"""The SCCT segments of a tree whose trunks are known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from coronode.anatomy.branches import (
    MIN_BRANCH_MM,
    Branch,
    branches_of,
    is_diagonal,
    is_marginal,
    is_posterolateral,
    is_septal,
    without_twigs,
)
from coronode.anatomy.frame import RING_RADIUS_MM, Placed
from coronode.anatomy.grooves import pda_progress
from coronode.anatomy.tree import Nodes, Tree
from coronode.anatomy.trunks import ABSENT, Trunks, likely_pdas, likely_trunks, shared_nodes
from coronode.core.analysis import Dominance
from coronode.core.curves import norm
from coronode.core.segments import SEGMENTS, Segment

RAMUS_WITHIN_MM = 5.0  # of the left main's bifurcation
RAMUS_DOUBT_MM = 1.0
LARGE_BRANCH_MM = 1.5  # in diameter
MIN_LEFT_MAIN_MM = 0.8  # beyond the first node, which lies a little inside the ostium
USUAL_LEFT_MAIN_MM = 10.0
MAX_PROXIMAL_LAD_MM = 40.0  # By then a septal branch has left, seen or not.
USUAL_PROXIMAL_MM = 25.0  # of the LAD or circumflex, where no branch marks its end
SHORTEST_LAD_MM = 80.0
GROOVE_EDGE_MM, OUT_OF_GROOVE_MM = 11.0, 17.0  # farther from the atria than from the ventricles
MIN_SEGMENT_MM = 2.0
MIN_PLB_MM = 8.0
MAX_SHARED_DESCENT_MM = 20.0  # A fork farther down the groove is a fork of the PDA.
MOST_OF_THE_DESCENT = 0.7
ACUTE_MARGIN_DEGREES = -120.0
AT_THE_CRUX_DEGREES = 168.0
MAX_GAPS_TO_LEFT_BRANCH_MM = 10.0  # Beyond more, it may be the vein that shares the groove.
DOMINANT_PLB_MM = 20.0
PAST_THE_CRUX_MM = 10.0
MIN_AGREEMENT = 0.5  # A segment is uncertain when a close second naming keeps less of it than this.


@dataclass(frozen=True, eq=False)
class Naming:
    placed: Placed
    trunks: Trunks
    segments: NDArray[np.uint8]  # of each node; 0 in a tree that holds no main vessel
    uncertain: frozenset[Segment] = frozenset()

    def has(self, segment: Segment) -> bool:
        return bool((self.segments == segment).any())

    @property
    def dominance(self) -> Dominance:
        tree = self.placed.tree
        gaps_mm = tree.sum_from_root(tree.gap_steps_mm)
        left = [np.argmax(self.segments == s) for s in (Segment.L_PDA, Segment.L_PLB) if self.has(s)]
        if left and gaps_mm[left[0]] > MAX_GAPS_TO_LEFT_BRANCH_MM:
            return Dominance.UNDETERMINED
        if self.has(Segment.L_PDA):
            # An RCA that reaches the crux and gives nothing has more likely lost its PDA to a false join.
            return Dominance.UNDETERMINED if self._rca_reaches_the_crux else Dominance.LEFT
        if self.has(Segment.L_PLB):
            return Dominance.BALANCED
        # Only the chambers place the crux closely enough for it to stand in for a PDA that was lost.
        is_right = self._rca_reaches_the_crux and self.placed.frame.chambers is not None
        is_right |= self.has(Segment.R_PDA) or self.has(Segment.R_PLB)
        return Dominance.RIGHT if is_right else Dominance.UNDETERMINED

    @property
    def _rca_reaches_the_crux(self) -> bool:
        return bool(np.abs(self.placed.degrees[self.trunks.rca]).max(initial=0) >= AT_THE_CRUX_DEGREES)

    def vessels(self) -> Iterator[tuple[str, Nodes]]:
        """The nodes of each named vessel, without those that lead to it."""
        names = np.array(["", *(SEGMENTS[segment].vessel for segment in Segment)])[self.segments]
        for name in dict.fromkeys(SEGMENTS[segment].vessel for segment in Segment if segment != Segment.OTHER):
            if len(nodes := np.flatnonzero(names == name)):
                yield name, nodes


def name_tree(placed: Placed) -> Naming:
    best, *others = likely_trunks(placed)
    pda, *other_pdas = likely_pdas(placed, best)
    naming = _name(placed, best, pda)
    rivals = [
        *(_name(placed, trunks, likely_pdas(placed, trunks)[0]) for trunks in others),
        *(_name(placed, best, other) for other in other_pdas),
        *(_name(placed, best, pda, RAMUS_WITHIN_MM + doubt) for doubt in (-RAMUS_DOUBT_MM, RAMUS_DOUBT_MM)),
    ]
    uncertain = {
        Segment(number)
        for number in np.setdiff1d(naming.segments, [0, Segment.OTHER])
        if any((rival.segments[naming.segments == number] == number).mean() < MIN_AGREEMENT for rival in rivals)
    }
    return replace(naming, uncertain=frozenset(uncertain))


def _name(placed: Placed, trunks: Trunks, pda: Nodes, ramus_within_mm: float = RAMUS_WITHIN_MM) -> Naming:
    segments = np.zeros(len(placed.tree), np.uint8)
    from_the_right = shared_nodes(pda, trunks.rca) > shared_nodes(pda, trunks.cx)
    _name_right(placed, segments, trunks.rca, pda if from_the_right else ABSENT, len(pda) > 0)
    main = _left_main(placed.tree, trunks)
    segments[main] = Segment.LM
    cx = _name_pda(placed, segments, trunks.cx, pda, Segment.L_PDA) if len(pda) and not from_the_right else trunks.cx
    lad, cx = _claim(segments, trunks.lad, Segment.P_LAD), _claim(segments, cx, Segment.P_CX)
    _name_ramus(placed, segments, main, lad, cx, ramus_within_mm)
    _name_lad(placed, segments, lad)
    _name_circumflex(placed, segments, cx)
    # What starts at the root and is none of the three is a vein or an artefact more often than a conus branch.
    is_root = np.isin(np.arange(len(segments)), [trunk[0] for trunk in trunks if len(trunk)])
    segments[(segments == 0) & placed.tree.at_or_beyond(is_root)] = Segment.OTHER
    return Naming(placed, trunks, segments)


def _claim(segments: NDArray[np.uint8], trunk: Nodes, name: Segment) -> Nodes:
    """Its own part, without the left main or, for an anomalous one, the start of the RCA."""
    own = trunk[segments[trunk] == 0]
    segments[own] = name
    return np.asarray(own)


def _left_main(tree: Tree, trunks: Trunks) -> Nodes:
    if len(trunks.lad) and len(trunks.cx):
        shared = shared_nodes(trunks.lad, trunks.cx)
        return trunks.lad[:shared] if tree.steps_mm[trunks.lad[:shared]].sum() >= MIN_LEFT_MAIN_MM else ABSENT
    # With one of the two lost, nothing marks the bifurcation.
    only = np.r_[trunks.lad, trunks.cx]
    return ABSENT if shared_nodes(only, trunks.rca) else only[tree.from_root_mm[only] <= USUAL_LEFT_MAIN_MM]


def _name_pda(placed: Placed, segments: NDArray[np.uint8], trunk: Nodes, pda: Nodes, name: Segment) -> Nodes:
    """Returns the trunk without the PDA, which may be the trunk's own end, turned towards the apex."""
    start = shared_nodes(trunk, pda)
    turn, earned = _turn_to_apex(placed, pda), np.cumsum(pda_progress(placed)[pda])
    ends_in_a_twig = start < len(trunk) and earned[start - 1] > MOST_OF_THE_DESCENT * earned[-1]
    if ends_in_a_twig or len(trunk) - start < MIN_PLB_MM or start - turn > MAX_SHARED_DESCENT_MM:
        start = min(start, turn)
        trunk = trunk[:start]
    segments[pda[start:]] = name
    return trunk


def _turn_to_apex(placed: Placed, path: Nodes) -> int:
    """How much of a path runs round the ring before it leaves it for good."""
    runs_round = np.abs(placed.leftward_steps_mm[path]) - np.abs(placed.gain(placed.along_mm)[path])
    return int(np.cumsum(runs_round).argmax()) + 1


def _name_right(placed: Placed, segments: NDArray[np.uint8], rca: Nodes, pda: Nodes, any_pda: bool) -> None:
    if not len(rca):
        return
    tree = placed.tree
    if len(pda):
        rca = _name_pda(placed, segments, rca, pda, Segment.R_PDA)
    margin_mm = _acute_margin_mm(placed, rca)
    along = tree.from_root_mm[rca]
    end = shared_nodes(rca, pda)
    if not end or along[end - 1] < margin_mm + MIN_SEGMENT_MM:  # No PDA marks the crux, or it leaves early.
        beyond = (along > margin_mm) & (placed.lateral_mm[rca] > 0)
        crosses = beyond.any() and placed.lateral_mm[rca][beyond].max() >= PAST_THE_CRUX_MM
        end = int(beyond.argmax()) if crosses and (len(pda) or not any_pda) else len(rca)
    limits = np.searchsorted([margin_mm / 2, margin_mm], along[:end])
    segments[rca[:end]] = np.array([Segment.P_RCA, Segment.M_RCA, Segment.D_RCA])[limits]
    if end < len(rca):
        segments[tree.onward(rca[end])] = Segment.R_PLB


def _acute_margin_mm(placed: Placed, rca: Nodes) -> float:
    """How far along the RCA it turns under the heart, or would if it went on."""
    frame, along = placed.frame, placed.tree.from_root_mm[rca]
    angle = np.radians(ACUTE_MARGIN_DEGREES)
    corner = int((placed.tree.points[rca] @ (np.cos(angle) * frame.up + np.sin(angle) * frame.leftward)).argmax())
    if along[-1] - along[corner] >= MIN_SEGMENT_MM and abs(placed.degrees[rca[corner]]) > 90:
        return float(along[corner])
    short_degrees = np.clip(abs(ACUTE_MARGIN_DEGREES) - np.abs(placed.degrees[rca]).max(), 0, None)
    return float(along[-1] + np.radians(short_degrees) * RING_RADIUS_MM)


def _free_branches(placed: Placed, segments: NDArray[np.uint8], trunk: Nodes) -> list[Branch]:
    return [branch for branch in branches_of(placed.tree, trunk) if not segments[branch.nodes[0]]]


def _name_ramus(
    placed: Placed, segments: NDArray[np.uint8], main: Nodes, lad: Nodes, cx: Nodes, within_mm: float
) -> None:
    if not (len(main) and len(lad) and len(cx)):
        return
    fork = placed.tree.points[main[-1]]
    between = [
        branch
        for branch in _free_branches(placed, segments, np.r_[main, lad, cx])
        if norm(placed.tree.points[branch.origin] - fork) <= within_mm
        and is_diagonal(placed, branch, lad)
        and is_marginal(placed, branch, cx)
    ]
    if between:
        segments[max(between, key=lambda branch: branch.length_mm).nodes] = Segment.RI


def _name_lad(placed: Placed, segments: NDArray[np.uint8], lad: Nodes) -> None:
    if not len(lad):
        return
    along = placed.tree.from_root_mm
    branches = _free_branches(placed, segments, lad)
    diagonals = without_twigs(placed.tree, [branch.nodes for branch in branches if is_diagonal(placed, branch, lad)])
    for nodes, name in zip(diagonals, (Segment.D1, Segment.D2), strict=False):
        segments[nodes] = name
    large_septals = [b.nodes for b in branches if b.diameter_mm > LARGE_BRANCH_MM and is_septal(placed, b, lad)]
    apex_mm = _apex_mm(placed, lad)
    marks = [along[placed.tree.parents[nodes[0]]] for nodes in diagonals[:1] + large_septals]
    proximal_mm = _proximal_end_mm(marks, along[lad[0]], latest_mm=along[lad[0]] + MAX_PROXIMAL_LAD_MM)
    limits = np.searchsorted([proximal_mm, (proximal_mm + apex_mm) / 2], along[lad])
    segments[lad] = np.array([Segment.P_LAD, Segment.M_LAD, Segment.D_LAD])[limits]


def _proximal_end_mm(marks_mm: list[float], start_mm: float, latest_mm: float) -> float:
    usable = [mark for mark in marks_mm if mark <= latest_mm]
    return max(min(usable, default=start_mm + USUAL_PROXIMAL_MM), start_mm + MIN_SEGMENT_MM)


def _apex_mm(placed: Placed, lad: Nodes) -> float:
    """How far along the LAD the apex is, or would be if the LAD went on."""
    farthest = lad[placed.along_mm[lad].argmax()]
    reached_mm = placed.tree.from_root_mm[farthest]
    if placed.frame.apex is None:
        return float(max(reached_mm, SHORTEST_LAD_MM))
    return float(reached_mm + max((placed.frame.apex - placed.tree.points[farthest]) @ placed.frame.axis, 0))


def _name_circumflex(placed: Placed, segments: NDArray[np.uint8], cx: Nodes) -> None:
    if not len(cx):
        return
    tree, along = placed.tree, placed.tree.from_root_mm
    ventricular = [branch.nodes for branch in _free_branches(placed, segments, cx) if is_marginal(placed, branch, cx)]
    tail = cx[_in_the_groove(placed, cx) :]
    pda = np.flatnonzero(np.isin(segments, (Segment.R_PDA, Segment.L_PDA)))
    if len(pda) and tree.steps_mm[segments == Segment.R_PLB].sum() < DOMINANT_PLB_MM:
        inferior = [nodes for nodes in (*ventricular, tail) if is_posterolateral(tree, nodes, pda)]
        segments[max(inferior, key=len, default=ABSENT)] = Segment.L_PLB
    marginals = without_twigs(tree, [nodes for nodes in ventricular if not segments[nodes[0]]])
    marks = [along[tree.parents[nodes[0]]] for nodes in marginals]
    if _leaves_the_groove(placed, tail) and segments[tail[0]] == Segment.P_CX:
        marginals = sorted([*marginals, tail], key=lambda nodes: along[nodes[0]])
    for nodes, name in zip(marginals, chain((Segment.OM1, Segment.OM2), repeat(Segment.OTHER)), strict=False):
        segments[nodes] = name
    proximal_mm = _proximal_end_mm(marks, along[cx[0]], latest_mm=np.inf)
    cx = cx[segments[cx] == Segment.P_CX]
    segments[cx] = np.where(along[cx] <= proximal_mm, Segment.P_CX, Segment.LCX)


def _in_the_groove(placed: Placed, cx: Nodes) -> int:
    """How much of the circumflex's path. One that drifts out of the groove makes no turn."""
    is_in = placed.apical_mm[cx] <= GROOVE_EDGE_MM
    drifts_at = int(np.flatnonzero(is_in).max(initial=0)) + 1 if placed.frame.chambers else len(cx)
    return min(_turn_to_apex(placed, cx), drifts_at)


def _leaves_the_groove(placed: Placed, tail: Nodes) -> bool:
    """A circumflex that turns down the lateral wall goes on as a marginal branch."""
    return bool(placed.frame.chambers and len(tail) >= MIN_BRANCH_MM and placed.apical_mm[tail[-1]] > OUT_OF_GROOVE_MM)
