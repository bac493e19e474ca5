"""Where blood enters the trees, when the aorta is known."""

import numpy as np

from coronode.anatomy.chambers import Chambers
from coronode.anatomy.curves import norm, unit
from coronode.anatomy.field import Field
from coronode.anatomy.joining import TURN_COST, cheapest_bridge, grow, lead_into
from coronode.anatomy.skeleton import Piece
from coronode.anatomy.tree import Flags, Tree
from coronode.core.geometry import Point, Points
from coronode.core.segments import Structure

MIN_PIECE_MM = 3.0
MOUTH_MM = 12.0
AORTIC_EDGE_MM = 3.0  # The aorta's outline may be this far off, so a shorter gap is no finding.
MAX_AORTIC_GAP_MM = 20.0
MAX_AORTIC_COST_MM = 24.0
ROOT_HEIGHTS_MM = (-5.0, 34.0)  # above the valve; a vessel that leaves higher up is a graft
MIN_OSTIUM_CALIBRE_MM = 1.2
MIN_SECOND_OSTIUM_MM = 1.6  # Thinner, it is a branch that brushes the aorta.
DISTINCT_OSTIA_MM = 18.0  # in one piece
MIN_BRIDGED_PIECE_MM = 8.0


def trees_from_aorta(pieces: list[Piece], chambers: Chambers, course: Field) -> tuple[Tree, list[Piece]]:
    """The trees that start at the aortic root, and the pieces left over."""
    tree = Tree.empty()
    for piece in pieces:
        if mouths := [_middle_of_mouth(piece, contact, chambers) for contact in _contacts(piece, chambers)]:
            tree = tree.with_branch(piece.tree_from(np.array(mouths)))
            pieces = [other for other in pieces if other is not piece]
    tree, pieces = grow(tree, pieces, course)
    # Only now, so that a branch that has come off its parent near the root is not given an ostium of its own.
    while bridges := [(*bridge, piece) for piece in pieces if (bridge := _bridge_from_aorta(piece, chambers, course))]:
        path, _, piece = min(bridges, key=lambda bridge: bridge[1])
        tree = tree.with_branch(lead_into(piece.tree_from(path[-1:]), path[:-1]))
        tree, pieces = grow(tree, [other for other in pieces if other is not piece], course)
    return tree, pieces


def at_root(points: Points, chambers: Chambers) -> Flags:
    heights = chambers.root.height_mm(points)
    return np.asarray((heights >= ROOT_HEIGHTS_MM[0]) & (heights <= ROOT_HEIGHTS_MM[1]))


def _contacts(piece: Piece, chambers: Chambers) -> Points:
    """Where a piece opens into the root. Two trees that touch somewhere are one piece with two ostia."""
    outline, ends = piece.outline, piece.ends
    gaps = chambers.distance_mm(outline.points, Structure.AORTA) - outline.radii
    touching = (gaps <= AORTIC_EDGE_MM) & at_root(outline.points, chambers)
    if piece.length_mm < MIN_PIECE_MM or not touching.any():
        return np.empty((0, 3))
    open_ends = np.flatnonzero(touching[ends.nodes] & (ends.calibres_mm >= MIN_OSTIUM_CALIBRE_MM))
    if not len(open_ends):  # A left main too short to have an end of its own.
        return np.asarray(outline.points[[np.where(touching, gaps, np.inf).argmin()]])
    outward = unit(ends.points + 3 * ends.inward - chambers.nearest_on(Structure.AORTA, ends.points))
    evidence = ends.calibres_mm + (outward * ends.inward).sum(axis=1) - gaps[ends.nodes] / AORTIC_EDGE_MM
    best, *others = open_ends[np.argsort(-evidence[open_ends])]
    distinct = [
        end
        for end in others
        if norm(ends.points[end] - ends.points[best]) >= DISTINCT_OSTIA_MM
        and ends.calibres_mm[end] >= max(ends.calibres_mm[best] / 2, MIN_SECOND_OSTIUM_MM)
    ]
    return np.asarray(ends.points[[best, *distinct[:1]]])


def _middle_of_mouth(piece: Piece, contact: Point, chambers: Chambers) -> Point:
    nearby = np.flatnonzero(norm(piece.points - contact) <= MOUTH_MM / 2)
    distances = chambers.distance_mm(piece.points[nearby], Structure.AORTA)
    mouth = nearby[distances <= distances.min() + AORTIC_EDGE_MM / 2]
    return np.asarray(np.average(piece.points[mouth], axis=0, weights=piece.depths_mm[mouth] ** 2))


def _bridge_from_aorta(piece: Piece, chambers: Chambers, course: Field) -> tuple[Points, float] | None:
    """The cheapest way from the root to an end that points back at it."""
    ends, wall = piece.ends, chambers.surface(Structure.AORTA)
    if piece.length_mm < MIN_BRIDGED_PIECE_MM:
        return None
    near = chambers.distance_mm(ends.points, Structure.AORTA) <= MAX_AORTIC_GAP_MM
    bridges = []
    for end in np.flatnonzero(near & (ends.calibres_mm >= MIN_OSTIUM_CALIBRE_MM)):
        chords = ends.points[end] - wall
        factors = 1 + TURN_COST * (1 - unit(chords) @ ends.inward[end])
        best = (norm(chords) * factors).argmin()
        if at_root(wall[best], chambers):
            path, cost = cheapest_bridge(wall[best], unit(chords[best]), ends.points[end], ends.inward[end], course)
            bridges.append((path, cost * factors[best]))
    return min((b for b in bridges if b[1] <= MAX_AORTIC_COST_MM), key=lambda bridge: bridge[1], default=None)


def without_rims(tree: Tree) -> Tree:
    """Where an ostium flares, its rim looks like short branches."""
    return tree.without(tree.sum_downstream((tree.from_root_mm > MOUTH_MM).astype(float)) == 0)
