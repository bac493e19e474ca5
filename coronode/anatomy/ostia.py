"""Where blood enters the trees: at the aortic root where it is known, and otherwise by the trees' own shape."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from coronode.anatomy.chambers import Chambers
from coronode.anatomy.curves import norm, ramp, unit
from coronode.anatomy.field import Field
from coronode.anatomy.joining import TURN_COST, cheapest_bridge, grow, lead_into
from coronode.anatomy.skeleton import Piece
from coronode.anatomy.tree import Flags, Tree
from coronode.core.analysis import Side
from coronode.core.geometry import Point, Points
from coronode.core.segments import Structure

MIN_PIECE_MM = 3.0
AORTIC_EDGE_MM = 3.0  # The aorta's outline may be this far off, so a shorter gap is no finding.
MAX_AORTIC_GAP_MM = 20.0
MAX_AORTIC_COST_MM = 24.0
ROOT_HEIGHTS_MM = (-5.0, 38.0)  # above the valve; a vessel that leaves higher up is a graft
MIN_OSTIUM_CALIBRE_MM = 1.2
DISTINCT_OSTIA_MM = 18.0  # in one piece
TWIN_OSTIA_MM = 8.0  # The LAD and circumflex of a heart with no left main.
MIN_TRUNK_MM = 15.0

TAKEOFF_MM = 25.0
TAKEOFF = {Side.LEFT: unit([1.0, 0.0, -0.3]), Side.RIGHT: unit([-0.6, -0.7, -0.4])}
LEFT_TO_RIGHT_OSTIUM_MM = np.array([-15.0, -25.0, -10.0])  # across a root about 32 mm wide
OSTIUM_SCATTER_MM = 22.0
END_EVIDENCE = 0.8
OSTIAL_LESION_MM = 10.0
MIN_EVIDENCE = 4.5


@dataclass(frozen=True, eq=False)
class Entry:
    piece: Piece
    point: Point
    evidence: float


def trees_from_aorta(pieces: list[Piece], chambers: Chambers, course: Field) -> tuple[Tree, list[Piece]]:
    """The trees that start at the aortic root, and the pieces left over."""
    tree = Tree.empty()
    for piece in pieces:
        if len(entries := _contacts(piece, chambers)):
            tree = tree.with_branch(piece.tree_from(entries))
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
        and ends.calibres_mm[end] >= ends.calibres_mm[best] / 2
    ]
    return np.asarray(ends.points[[best, *distinct[:1]]])


def _bridge_from_aorta(piece: Piece, chambers: Chambers, course: Field) -> tuple[Points, float] | None:
    """The cheapest way from the root to an end that points back at it."""
    ends, wall = piece.ends, chambers.surface(Structure.AORTA)
    if piece.length_mm < MIN_TRUNK_MM / 2:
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


def trees_from_shape(pieces: list[Piece], course: Field) -> tuple[Tree, list[Piece]]:
    """The same without an aorta: the best pair of starts that lie as two ostia do, or the best one alone."""
    trunks = [piece for piece in pieces if piece.length_mm >= MIN_TRUNK_MM]
    if not trunks:
        return Tree.empty(), pieces
    left, right = ([_likeliest_entry(piece, side) for piece in trunks] for side in Side)
    choices = [[entry] for entry in left + right] + [list(pair) for pair in product(left, right)]
    entries = max(choices, key=_evidence)
    entries += [twin for twin in left if _is_twin(twin, entries)]
    tree = Tree.empty()
    for piece in trunks:
        if points := [entry.point for entry in entries if entry.piece is piece]:
            tree = tree.with_branch(piece.tree_from(np.array(points)))
    return grow(tree, [piece for piece in pieces if all(entry.piece is not piece for entry in entries)], course)


def _likeliest_entry(piece: Piece, side: Side) -> Entry:
    """An ostium is thick, high, usually an end, and its vessel leaves it in a known direction."""
    outline = piece.outline
    offsets = outline.points[None, ::2] - outline.points[:, None]
    distances = norm(offsets)
    near, close = distances <= TAKEOFF_MM, distances <= 3
    takeoff_mm = ((offsets @ TAKEOFF[side]) * near).sum(axis=1) / near.sum(axis=1)
    calibre_mm = 2 * (outline.radii[::2] * close).sum(axis=1) / close.sum(axis=1)
    below_top_mm = outline.points[:, 2].max() - outline.points[:, 2]
    evidence = 4 * ramp(takeoff_mm, -12, 12) + 3 * ramp(calibre_mm, 1, 3) - below_top_mm / 20
    evidence[piece.ends.nodes] += END_EVIDENCE
    best = evidence.argmax()
    # A narrowed ostium is a thin end in line with the vessel; a branch leaves at an angle.
    behind = outline.points[best] - piece.ends.points
    in_line = (norm(behind) <= OSTIAL_LESION_MM) & (
        unit(behind) @ unit(offsets[best, distances[best] <= 12].sum(axis=0)) > 0.8
    )
    point = piece.ends.points[in_line.argmax()] if in_line.any() else outline.points[best]
    return Entry(piece, point, evidence[best] + ramp(piece.length_mm, 0, 120))


def _evidence(entries: list[Entry]) -> float:
    total = sum(entry.evidence - MIN_EVIDENCE for entry in entries)
    if len(entries) == 1:
        return total
    left, right = entries
    misfit = float(norm(right.point - left.point - LEFT_TO_RIGHT_OSTIUM_MM)) / OSTIUM_SCATTER_MM
    # One piece seldom has two ostia, and then only with a root's width between them.
    if left.piece is right.piece:
        return total - 1 - 2 * misfit**2
    return total + 1 - misfit**2 / 2


def _is_twin(twin: Entry, entries: list[Entry]) -> bool:
    is_new = all(entry.piece is not twin.piece for entry in entries)
    return is_new and bool(norm(twin.point - entries[0].point) <= TWIN_OSTIA_MM)
