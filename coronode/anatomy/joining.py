"""Grow the trees from their ostia across the gaps between pieces."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from coronode.anatomy.curves import arc_lengths, norm, normals, ramp, resample, smooth, unit
from coronode.anatomy.field import Field
from coronode.anatomy.skeleton import Piece
from coronode.anatomy.tree import NODE_SPACING_MM, Tree
from coronode.core.geometry import Point, Points

MAX_GAP_MM = 30.0
MAX_SIDE_GAP_MM = 12.0
MAX_TURN_DEGREES = 75  # between either end and the line across the gap
MAX_SIDE_TURN_DEGREES = 30
TURN_COST = 3.0  # At 48 degrees on each side, a gap counts three times its length.
SIDE_COST = 2.0
LEAD_IN_MM = 2.0  # The line across a very short gap has no direction of its own.
MAX_COST_MM = 32.0
FREE_COST_MM = 6.0  # A short piece must lie close by: it may cost this,
COST_PER_MM = 1.0  # plus this for each millimetre that it adds.
FULL_SUPPORT = 0.15  # A chance this high in the course map shows the way,
SUPPORTED_SHARE = 0.35  # and such a stretch costs this share of its length.
MAX_WIDENING = 1.3
SOURCE_NODES = 40
CORRIDOR_MM = 3


@dataclass(frozen=True, eq=False)
class Join:
    cost_mm: float
    piece: Piece
    node: int  # of the tree
    bridge: Points  # from that node to the piece


def grow(tree: Tree, pieces: list[Piece], course: Field) -> tuple[Tree, list[Piece]]:
    """Make the cheapest join until none is left. Also returns the pieces that lead back to no ostium."""
    joins = list(_joins(tree, 0, pieces, course))
    while joins:
        join = min(joins, key=lambda join: join.cost_mm)
        first_new = len(tree)
        tree = tree.with_branch(lead_into(join.piece.tree_from(join.bridge[-1:]), join.bridge[1:-1]), join.node)
        pieces = [piece for piece in pieces if piece is not join.piece]
        joins = [other for other in joins if other.piece is not join.piece and other.node != join.node]
        joins += _joins(tree, first_new, pieces, course)
    return tree, pieces


def lead_into(tree: Tree, bridge: Points) -> Tree:
    return Tree.chain(bridge, np.zeros(len(bridge))).with_branch(tree, len(bridge) - 1)


def cheapest_bridge(start: Point, leaving: Point, end: Point, arriving: Point, course: Field) -> tuple[Points, float]:
    """The path through the course map near the smooth curve between two ends, and its cost in millimetres."""
    span = float(norm(end - start))
    controls = np.array([start, start + leaving * span / 3, end - arriving * span / 3, end])
    t = np.linspace(0, 1, 20)[:, None]
    guide = resample(
        (np.array([1, 3, 3, 1]) * t ** np.arange(4) * (1 - t) ** np.arange(3, -1, -1)) @ controls, NODE_SPACING_MM
    )
    path = smooth(_through_corridor(guide, course), 1.5)
    support = ramp(course(path), 0, FULL_SUPPORT).mean()
    return resample(path, NODE_SPACING_MM), float(arc_lengths(path)[-1] * (1 - (1 - SUPPORTED_SHARE) * support))


def _through_corridor(guide: Points, course: Field) -> Points:
    """Dynamic programming over the guide's cross-sections. Where the map says nothing, the guide wins."""
    offsets = np.mgrid[-CORRIDOR_MM : CORRIDOR_MM + 1, -CORRIDOR_MM : CORRIDOR_MM + 1].reshape(2, -1).T
    first, second = normals(unit(guide[-1] - guide[0]))
    points = guide[:, None] + offsets[:, :1] * first + offsets[:, 1:] * second
    costs = 1 - 0.8 * np.sqrt(ramp(course(points), 0, 3 * FULL_SUPPORT)) + 0.02 * norm(offsets)
    sidesteps = 0.3 * norm(offsets[:, None] - offsets) ** 2
    centre = len(offsets) // 2
    totals = np.where(np.arange(len(offsets)) == centre, 0, np.inf)
    choices = []
    for section in costs[1:]:
        options = totals + sidesteps
        choices.append(options.argmin(axis=1))
        totals = options.min(axis=1) + section
    route = [centre]
    for choice in reversed(choices):
        route.append(choice[route[-1]])
    return np.asarray(points[np.arange(len(guide)), route[::-1]])


def _joins(tree: Tree, first: int, pieces: list[Piece], course: Field) -> Iterator[Join]:
    """Every acceptable join from the nodes from `first` on: tip to end, or as a side branch."""
    if first == len(tree):
        return
    finder = KDTree(tree.points[first:])
    tips = tree.leaves[tree.leaves >= first]
    headings = np.array([tree.heading(tip) for tip in tips])
    for piece in pieces:
        gaps, nearest = finder.query(piece.inlets.points, distance_upper_bound=MAX_GAP_MM)
        for end in np.flatnonzero(np.isfinite(gaps)).tolist():
            point, inward = piece.inlets.points[end], piece.inlets.inward[end]
            in_reach = norm(tree.points[tips] - point) <= MAX_GAP_MM
            starts = [(tip, heading, 1.0) for tip, heading in zip(tips[in_reach], headings[in_reach], strict=True)]
            if gaps[end] <= MAX_SIDE_GAP_MM:
                starts += _side_start(tree, first + nearest[end], point, inward)
            for node, leaving, factor in starts:
                if join := _join(tree, node, leaving, piece, end, factor, course):
                    yield join


def _side_start(tree: Tree, nearest: int, point: Point, inward: Point) -> list[tuple[int, Point, float]]:
    """A branch leaves a little upstream of the node nearest to it, and never against the flow."""
    upstream = tree.path(nearest)[-round(MAX_SIDE_GAP_MM / NODE_SPACING_MM) :]
    chords = point - tree.points[upstream]
    node = upstream[(norm(chords) * (1 + TURN_COST * (1 - unit(chords) @ inward))).argmin()]
    leaving = unit(point - tree.points[node] + LEAD_IN_MM * inward)
    with_flow = tree.heading(node) @ inward > -0.3 and tree.radii[node] > 0
    # A vein runs alongside; a branch points back at its parent.
    points_back = leaving @ inward >= np.cos(np.radians(MAX_SIDE_TURN_DEGREES))
    return [(node, leaving, SIDE_COST)] if with_flow and points_back else []


def _join(tree: Tree, node: int, leaving: Point, piece: Piece, end: int, factor: float, course: Field) -> Join | None:
    start, point, inward = tree.points[node], piece.inlets.points[end], piece.inlets.inward[end]
    chord = unit(point - start + LEAD_IN_MM * (leaving + inward))
    cosines = np.array([leaving @ chord, inward @ chord])
    factor *= 1 + TURN_COST * (1 - cosines).sum()
    budget = min(MAX_COST_MM, FREE_COST_MM + COST_PER_MM * piece.length_mm)
    if cosines.min() < np.cos(np.radians(MAX_TURN_DEGREES)) or norm(point - start) * SUPPORTED_SHARE * factor > budget:
        return None
    # Arteries narrow as they go. What is thicker than its source is a vein, or an artery entered from its tip.
    if piece.ends.calibres_mm.max() > MAX_WIDENING * 2 * tree.radii[tree.path(node)[-SOURCE_NODES:]].max():
        return None
    bridge, cost = cheapest_bridge(start, leaving, point, inward, course)
    return Join(cost * factor, piece, int(node), bridge) if cost * factor <= budget else None
