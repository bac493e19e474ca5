"""Where blood enters the trees, when the aorta is known."""

from collections.abc import Iterator

import numpy as np

from coronode.anatomy.bridges import cheapest_bridge
from coronode.anatomy.chambers import AORTIC_EDGE_MM, Chambers
from coronode.anatomy.clues import Clues
from coronode.anatomy.joining import TURN_COST, Join, grow
from coronode.anatomy.sections import OPEN_LUMEN
from coronode.anatomy.skeleton import Piece
from coronode.anatomy.tree import NODE_SPACING_MM, Flags, Tree
from coronode.core.curves import norm, resample, unit
from coronode.core.geometry import Point, Points
from coronode.core.segments import Structure

MIN_PIECE_MM = 3.0
MOUTH_MM = 12.0
MAX_AORTIC_GAP_MM = 20.0
MAX_AORTIC_COST_MM = 24.0
MIN_AORTIC_SUPPORT = -0.2
OWN_OSTIUM_COST_MM = 15.0  # A branch that has come off its parent near the root goes back to its parent.
ROOT_HEIGHTS_MM = (-5.0, 34.0)  # above the valve; a vessel that leaves higher up is a graft
MIN_OSTIUM_CALIBRE_MM = 1.2
THIN_SHARE = 0.55  # of the widest lumen that touches the root
MIN_SECOND_OSTIUM_MM = 1.6  # Thinner, it is a branch that brushes the aorta.
DISTINCT_OSTIA_MM = 18.0  # in one piece
MIN_BRIDGED_PIECE_MM = 8.0


def trees_from_aorta(pieces: list[Piece], chambers: Chambers, clues: Clues) -> tuple[Tree, list[Piece]]:
    """The trees that start at the aortic root, and the pieces left over."""
    ostia = [
        Join(None, piece, _way_in(_middle_of_mouth(piece, contact, chambers), chambers, clues))
        for piece in pieces
        for contact in _contacts(piece, chambers)
    ]
    ostia += [join for piece in pieces for join in _bridges_from_aorta(piece, chambers, clues)]
    return grow(ostia, pieces, clues)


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
    thin_mm = THIN_SHARE * 2 * outline.radii[touching].max()  # A conus or nodal branch also ends beside the aorta.
    open_ends = np.flatnonzero(touching[ends.nodes] & (ends.calibres_mm >= max(thin_mm, MIN_OSTIUM_CALIBRE_MM)))
    if not len(open_ends):  # It forks at once, and so has no end of its own.
        return np.asarray(outline.points[[np.where(touching & (2 * outline.radii >= thin_mm), gaps, np.inf).argmin()]])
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


def _way_in(mouth: Point, chambers: Chambers, clues: Clues) -> Points:
    """A lumen that stops just short of the aorta has an ostial lesion, unless the CT shows blood all the way."""
    wall = chambers.surface(Structure.AORTA)
    distances = norm(wall - mouth)
    lines = np.linspace(wall[distances <= distances.min() + AORTIC_EDGE_MM], mouth, 12, axis=1)
    is_clear = clues.is_blood(lines) | (clues.lumen(lines) >= OPEN_LUMEN)
    if clues.ct is None or is_clear.all(axis=1).any():
        return mouth[None]
    return _from_the_wall(resample(lines[is_clear.sum(axis=1).argmax()], NODE_SPACING_MM), clues)


def _from_the_wall(bridge: Points, clues: Clues) -> Points:
    """The aorta's outline often leaves out part of a sinus, and the blood there is no gap in an artery."""
    in_sinus = np.logical_and.accumulate(clues.is_blood(bridge))
    return bridge[min(in_sinus.sum(), len(bridge) - 1) :]


def _bridges_from_aorta(piece: Piece, chambers: Chambers, clues: Clues) -> Iterator[Join]:
    """To each end that points back at the root from a short way off."""
    if piece.length_mm < MIN_BRIDGED_PIECE_MM:
        return
    inlets, wall = piece.inlets, chambers.surface(Structure.AORTA)
    near = chambers.distance_mm(inlets.points, Structure.AORTA) <= MAX_AORTIC_GAP_MM
    for end in np.flatnonzero(near & (inlets.calibres_mm >= MIN_OSTIUM_CALIBRE_MM)):
        point, inward = inlets.points[end], inlets.inward[end]
        factors = 1 + TURN_COST * (1 - unit(point - wall) @ inward)
        best = (norm(point - wall) * factors).argmin()
        if at_root(wall[best], chambers):
            bridge, cost_mm = cheapest_bridge(wall[best], unit(point - wall[best]), point, inward, clues)
            bridge = _from_the_wall(bridge, clues)
            # Across plain fat it is no ostium, and would invent an anomalous origin.
            if cost_mm * factors[best] <= MAX_AORTIC_COST_MM and clues.support(bridge).mean() >= MIN_AORTIC_SUPPORT:
                yield Join(None, piece, bridge, cost_mm * factors[best] + OWN_OSTIUM_COST_MM)


def without_rims(tree: Tree) -> Tree:
    """Where an ostium flares, its rim looks like short branches."""
    return tree.without(tree.sum_downstream((tree.from_root_mm > MOUTH_MM).astype(float)) == 0)
