"""Grow the trees from their ostia, across the gaps between pieces.

Every plausible bridge is offered, and each stretch of vessel then goes to the ostium with the cheapest path to it. So
an artery with a gap near its origin is joined there, and not backwards through a vein that touches its tip.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from coronode.anatomy.bridges import SUPPORTED_SHARE, cheapest_bridge
from coronode.anatomy.clues import Clues
from coronode.anatomy.skeleton import Piece
from coronode.anatomy.tree import Tree
from coronode.core.curves import norm, ramp, unit
from coronode.core.geometry import Floats, Points

MAX_GAP_MM = 30.0
MAX_SIDE_GAP_MM = 14.0
MAX_TURN_DEGREES = 75  # between either end and the line across the gap
MAX_SIDE_TURN_DEGREES = 30  # A vein runs alongside; a branch points back at its parent.
TURN_COST = 3.0  # At 48 degrees on each side, a gap counts three times its length.
BACKWARD_COSINES = (-0.4, -0.8)  # to the long axis: blood seldom runs from the apex to the base
SIDE_COST = 2.0
LEAD_IN_MM = 2.0  # The line across a very short gap has no direction of its own.
MAX_COST_MM = 32.0
FREE_COST_MM = 6.0  # A short piece must lie close by: it may cost this,
COST_PER_MM = 1.0  # plus this for each millimetre that it adds.
BRIDGE_RESISTANCE = 5.0  # for each millimetre; that of a vessel 2 mm wide is 2
BACKFLOW_COST = 4.0  # Arteries run towards the apex and veins away from it.
MAX_JOINS = 500  # A real scan needs under 200; noise offers any number.
TRIES = 3  # for each inlet, from each piece


@dataclass(frozen=True, eq=False)
class Join:
    """A way into a piece: from another, or, without a `source`, from an ostium at the bridge's first point."""

    source: Piece | None
    piece: Piece
    bridge: Points
    cost_mm: float = 0


@dataclass(frozen=True, eq=False)
class _Inlets:
    """Those of all the pieces."""

    pieces: list[Piece]
    points: Points
    inward: Points
    budgets_mm: Floats


def grow(ostia: list[Join], pieces: list[Piece], clues: Clues) -> tuple[Tree, list[Piece]]:
    """The trees, and the pieces that lead back to no ostium."""
    if not ostia:
        return Tree.empty(), pieces
    owners = [piece for piece in pieces for _ in piece.inlets.points]
    inlets = _Inlets(
        owners,
        np.vstack([piece.inlets.points for piece in pieces]),
        np.vstack([piece.inlets.inward for piece in pieces]),
        np.minimum([FREE_COST_MM + COST_PER_MM * piece.length_mm for piece in owners], MAX_COST_MM),
    )
    joins, reached = list(ostia), list(dict.fromkeys(join.piece for join in ostia))
    for piece in reached:  # The list grows as it is walked.
        joins += (found := list(islice(_joins_from(piece, inlets, clues), max(MAX_JOINS - len(joins), 0))))
        reached += [other for other in dict.fromkeys(join.piece for join in found) if other not in reached]
    return _trace(reached, joins, clues), [piece for piece in pieces if piece not in reached]


def _trace(pieces: list[Piece], joins: list[Join], clues: Clues) -> Tree:
    """As one piece, in which each bridge is a one-way string of voxels without depth."""
    starts = np.cumsum([0, *(len(piece.points) for piece in pieces), *(len(join.bridge) for join in joins)])
    first = dict(zip(pieces, starts, strict=False))
    strings, ostia = [], []
    for join, start in zip(joins, starts[len(pieces) :], strict=False):
        string = [*range(start, start + len(join.bridge)), first[join.piece] + join.piece.voxel_at(join.bridge[-1])]
        if join.source:
            string.insert(0, first[join.source] + join.source.voxel_at(join.bridge[0]))
        else:
            ostia.append(start)
        steps = len(string) - 1
        strings.append(np.c_[string[:-1], string[1:], np.full(steps, BRIDGE_RESISTANCE * join.cost_mm / steps + 1e-3)])
    sources, targets, costs = np.vstack(strings).T
    total, own = starts[-1], starts[len(pieces)]
    network = sparse.block_diag([*(piece.costs for piece in pieces), sparse.csr_array((total - own,) * 2)], "csr")
    network += sparse.csr_array((costs, (sources.astype(np.int32), targets.astype(np.int32))), shape=(total, total))
    points = np.vstack([piece.points for piece in pieces] + [join.bridge for join in joins])
    if clues.frame:
        steps = points[network.indices] - np.repeat(points, np.diff(network.indptr), axis=0)
        network.data *= 1 + BACKFLOW_COST * np.maximum(-unit(steps) @ clues.frame.axis, 0) ** 2
    depths = np.concatenate([*(piece.depths_mm for piece in pieces), np.zeros(total - own)])
    return Piece(points, depths, network).trace(np.array(ostia))


def _joins_from(piece: Piece, inlets: _Inlets, clues: Clues) -> Iterator[Join]:
    """From its ends, or as a side branch from anywhere along it."""
    starts = np.vstack([piece.ends.points, piece.outline.points])
    is_end = np.arange(len(starts)) < len(piece.ends.points)
    low, high = starts.min(axis=0) - MAX_GAP_MM, starts.max(axis=0) + MAX_GAP_MM
    for inlet in np.flatnonzero(((inlets.points >= low) & (inlets.points <= high)).all(axis=1)):
        point, inward, budget = inlets.points[inlet], inlets.inward[inlet], inlets.budgets_mm[inlet]
        gaps = norm(point - starts)
        leaving = unit(point - starts + LEAD_IN_MM * inward)
        leaving[is_end] = -piece.ends.inward
        chords = unit(point - starts + LEAD_IN_MM * (leaving + inward))
        cosines = np.array([(leaving * chords).sum(axis=1), chords @ inward])
        factors = np.where(is_end, 1, SIDE_COST) * (1 + TURN_COST * (1 - cosines).sum(axis=0))
        if clues.frame:
            factors *= 1 + TURN_COST * ramp(inward @ clues.frame.axis, *BACKWARD_COSINES)
        allowed = np.where(
            is_end,
            (gaps <= MAX_GAP_MM) & (cosines.min(axis=0) >= np.cos(np.radians(MAX_TURN_DEGREES))),
            (gaps <= MAX_SIDE_GAP_MM) & (leaving @ inward >= np.cos(np.radians(MAX_SIDE_TURN_DEGREES))),
        )
        allowed &= ((point - starts) @ inward > 0.5) & (gaps * factors * SUPPORTED_SHARE <= budget)
        by_cost = np.flatnonzero(allowed)[np.argsort((gaps * factors)[allowed])]
        for start in (*by_cost[is_end[by_cost]][:TRIES], *by_cost[~is_end[by_cost]][:1]):
            bridge, cost_mm = cheapest_bridge(starts[start], leaving[start], point, inward, clues)
            if cost_mm * factors[start] <= budget:
                yield Join(piece, inlets.pieces[inlet], bridge, cost_mm * factors[start])
