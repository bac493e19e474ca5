"""Where blood enters the trees, when there is only a mask to tell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from coronode.anatomy.clues import Clues
from coronode.anatomy.joining import Join, grow
from coronode.anatomy.ostia import MOUTH_MM
from coronode.anatomy.skeleton import Piece
from coronode.anatomy.tree import Tree
from coronode.core.analysis import Side
from coronode.core.curves import norm, ramp, unit
from coronode.core.geometry import Point

MIN_TRUNK_MM = 15.0
INSET_MM = 5.0  # The very end of a skeleton may lie on the rim of the ostium.
TAKEOFF_MM = 25.0
TAKEOFF = {Side.LEFT: unit([1.0, 0.0, -0.3]), Side.RIGHT: unit([-0.6, -0.7, -0.4])}
LEFT_TO_RIGHT_OSTIUM_MM = np.array([-15.0, -25.0, -10.0])  # across a root about 30 mm wide
OSTIUM_SCATTER_MM = np.array([20.0, 20.0, 12.0])
TWIN_OSTIA_MM = 18.0  # The LAD and circumflex of a heart with no left main.
MIN_STUMP_DIAMETER_MM = 2.0
STUMP_REACH_MM = 25.0
MIN_EVIDENCE = 4.0  # of 8
CANDIDATES = 12


@dataclass(frozen=True, eq=False)
class Entry:
    piece: Piece
    side: Side
    point: Point
    downstream: Point
    evidence: float


def trees_from_shape(pieces: list[Piece], clues: Clues) -> tuple[Tree, dict[Side, Point]]:
    """The trees from the best pair of starts that lie as two ostia do, or from the best one alone."""
    trunks = [piece for piece in pieces if piece.length_mm >= MIN_TRUNK_MM]
    if not trunks:
        return Tree.empty(), {}
    left, right = (
        sorted((entry for piece in trunks for entry in _entries(piece, side)), key=lambda e: -e.evidence)[:CANDIDATES]
        for side in Side
    )
    entries = max([[entry] for entry in left + right] + [list(pair) for pair in product(left, right)], key=_evidence)
    entries += [twin for twin in left if _is_twin(twin, entries)][:1]
    entries = [_stump_before(entry, pieces, clues) or entry for entry in entries]
    mouths = {entry: _follow_to_mouth(entry.piece, entry.point, -entry.downstream) for entry in entries}
    tree, _ = grow([Join(None, entry.piece, mouths[entry][None]) for entry in entries], pieces, clues)
    return tree, {entry.side: mouths[entry] for entry in reversed(entries)}


def _entries(piece: Piece, side: Side) -> Iterator[Entry]:
    """An ostium is thick and high, and its vessel leaves it in a known direction."""
    outline, ends = piece.outline, piece.ends
    options = list(zip(ends.points, ends.inward * INSET_MM, ends.calibres_mm, strict=True))
    # Without a left main to speak of, the ostium is a corner and no end.
    corner = (outline.points @ TAKEOFF[side]).argmin()
    if side == Side.LEFT and norm(ends.points - outline.points[corner]).min() > INSET_MM:
        options.append((outline.points[corner], np.zeros(3), 2 * outline.radii[corner]))
    top = np.quantile(outline.points[:, 2], 0.95)
    for point, inset, calibre_mm in options:
        offsets = outline.points - point
        takeoff_mm = offsets[norm(offsets) <= TAKEOFF_MM].mean(axis=0) @ TAKEOFF[side]
        evidence = 4 * ramp(takeoff_mm, -12, 12) + 3 * ramp(calibre_mm, 1, 3) + ramp(piece.length_mm, 0, 120)
        start = outline.points[norm(offsets - inset).argmin()]
        downstream = unit((outline.points - start)[norm(outline.points - start) <= MOUTH_MM].sum(axis=0) + inset)
        yield Entry(piece, side, start, downstream, float(evidence - 3 * ramp(top - point[2], 0, 60)))


def _evidence(entries: list[Entry]) -> float:
    total = sum(entry.evidence - MIN_EVIDENCE for entry in entries)
    if len(entries) == 1:
        return total
    left, right = entries
    starts = [entry.point - INSET_MM * entry.downstream for entry in entries]
    misfit = float(norm((starts[1] - starts[0] - LEFT_TO_RIGHT_OSTIUM_MM) / OSTIUM_SCATTER_MM))
    # One piece seldom has two ostia, and then only with a root's width between them.
    return total - 1 - 2 * misfit**2 if left.piece is right.piece else total + 1 - misfit**2 / 2


def _is_twin(twin: Entry, entries: list[Entry]) -> bool:
    """It starts beside the left ostium. A branch that has broken off starts downstream of it."""
    first, offset = entries[0], twin.point - entries[0].point
    is_new = first.side == Side.LEFT and all(entry.piece is not twin.piece for entry in entries)
    is_beside = (
        norm(offset) <= TWIN_OSTIA_MM and abs(offset @ unit(first.downstream + twin.downstream)) <= 1.5 * INSET_MM
    )
    return bool(is_new and is_beside and twin.evidence >= first.evidence - 2)


def _stump_before(entry: Entry, pieces: list[Piece], clues: Clues) -> Entry | None:
    """A tight stenosis near the ostium cuts off a piece too short to look like a trunk."""
    for piece in pieces:
        if piece.length_mm < MIN_TRUNK_MM and 2 * piece.depths_mm.max() >= MIN_STUMP_DIAMETER_MM:
            middle = piece.points[piece.depths_mm.argmax()]
            onward = entry.point - middle
            if norm(onward) <= STUMP_REACH_MM and unit(onward) @ entry.downstream >= 0.7:
                stump = Join(None, piece, middle[None])
                if not grow([stump], [piece, entry.piece], clues)[1]:
                    return replace(entry, piece=piece, point=middle, downstream=unit(onward))
    return None


def _follow_to_mouth(piece: Piece, point: Point, upstream: Point) -> Point:
    """Step back through the middle of the lumen until it ends: an ostium may be narrowed, or flare into its sinus."""
    nearby = norm(piece.points - point) <= 2 * MOUTH_MM
    voxels, weights = piece.points[nearby], piece.depths_mm[nearby] ** 2
    trail = [point, point]
    for _ in range(round(MOUTH_MM)):
        offsets = voxels - trail[-1] - upstream
        slab = (np.abs(offsets @ upstream) <= 0.5) & (norm(offsets) <= 3)
        if not (slab & (norm(offsets) <= 1)).any():
            break
        trail.append(np.average(voxels[slab], axis=0, weights=weights[slab]))
        upstream = unit(2 * upstream + unit(trail[-1] - trail[-2]))
    return trail[-2]
