"""Cut from the trees what is no coronary artery.

Each millimetre is worth something for or against, and a vessel ends where what follows is worth nothing in all. So a
long gap is kept only if it leads to much good lumen.
"""

import numpy as np

from coronode.anatomy.chambers import CAVITIES, HEART
from coronode.anatomy.clues import Clues
from coronode.anatomy.field import interpolate
from coronode.anatomy.frame import Placed
from coronode.anatomy.sections import OPEN_LUMEN
from coronode.anatomy.tree import Flags, Tree
from coronode.core.curves import norm
from coronode.core.geometry import Floats

MAX_DISTANCE_TO_HEART_MM = 14.0
MAX_DEPTH_IN_CAVITY_MM = 2.0  # The chambers' outlines may be this far off.
MAX_APICAL_FAT_MM = 9.0
MAX_LATERAL_FAT_MM = 6.0
LONG_GAPS_MM = 12.0
GROOVE_LEEWAY_MM = 4.0  # In a groove the fat is deeper and the outlines are less sure.
MAX_RETREAT_MM = 25.0  # An LAD that wraps the apex comes back about this far.
MAX_WALL_RETREAT_MM = 10.0  # on a ventricle's wall, away from the apex
WALL_MM = (15.0, 60.0)  # from the atrioventricular groove
GROOVE_MM = 14.0
MAX_WIDENING = 1.5
MIN_VEIN_DIAMETER_MM = 2.6
MIN_WIDE_ARTERY_SHARE = 0.55  # of the aorta's HU
MIN_GAP_MM = 2.0
MIN_VEIN_MM = 8.0
PROXIMAL_MM = 45.0
LATERAL_WALL_DEGREES = 100.0
CRUX_DEGREES = 165.0
UNDER_THE_HEART_MM = 15.0
CALIBRE_NODES = 25

FULL_WORTH_DIAMETER_MM = 1.5
MAX_WORTH = 1.5
ASTRAY_WORTH = -1.0
FAINT_WORTH = -0.3  # no lumen, but a clear course
GAP_WORTH = -2.0  # no sign of a vessel; twice this in fat
IN_GROOVE_SHARE = 0.3  # A main artery is expected there, so a gap counts less.


def pruned(tree: Tree, clues: Clues) -> Tree:
    is_open = clues.lumen(tree.points) >= OPEN_LUMEN
    doubt = 1 - np.minimum(clues.support(tree.points), 2 * clues.course(tree.points))
    gaps_mm = tree.sum_from_root(~is_open * tree.steps_mm)
    is_past_a_gap = gaps_mm >= MIN_GAP_MM
    unlikely = _retreat_mm(tree, norm(tree.points - tree.points[tree.roots].mean(axis=0))) > MAX_RETREAT_MM
    in_groove = np.ones(len(tree), bool)
    if clues.frame and clues.chambers:
        placed = Placed(tree, clues.frame)
        in_groove = _in_main_groove(placed)
        unlikely |= _retreat_mm(tree, placed.apical_mm) > MAX_RETREAT_MM
        leeway_mm = GROOVE_LEEWAY_MM * in_groove
        from_heart_mm = clues.chambers.distance_mm(tree.points, *HEART)
        unlikely |= from_heart_mm > MAX_DISTANCE_TO_HEART_MM + leeway_mm
        unlikely |= _climbs_the_front(placed, is_past_a_gap)
        unlikely |= _jumped_off_the_heart(placed, gaps_mm, from_heart_mm)
        unlikely |= -clues.chambers.distance_mm(tree.points, *CAVITIES) > MAX_DEPTH_IN_CAVITY_MM + leeway_mm
        unlikely |= (
            _is_vein(placed, is_open, is_past_a_gap, clues) | _came_round_the_apex(placed) | _turned_back(placed)
        )
    for_gap = FAINT_WORTH + GAP_WORTH * doubt * np.where(in_groove, IN_GROOVE_SHARE, 1)
    for_lumen = np.where(unlikely, ASTRAY_WORTH, np.minimum(2 * tree.radii / FULL_WORTH_DIAMETER_MM, MAX_WORTH))
    return tree.without(tree.sum_downstream(np.where(is_open, for_lumen, for_gap), floor=0) <= 0)


def _in_main_groove(placed: Placed) -> Flags:
    anterior = (np.abs(placed.lateral_mm) <= GROOVE_MM) & (np.abs(placed.degrees) <= 70)
    # Past the lateral wall the circumflex has usually ended, and the groove holds the great cardiac vein.
    return anterior | ((np.abs(placed.apical_mm) <= GROOVE_MM) & (placed.degrees <= LATERAL_WALL_DEGREES))


def _came_round_the_apex(placed: Placed) -> Flags:
    """From under the heart to its front: that is the LAD's end, entered backwards."""
    was_under = placed.tree.max_from_root(-placed.height_mm) > UNDER_THE_HEART_MM
    return was_under & (placed.height_mm > 0) & (placed.apical_mm > MAX_RETREAT_MM)


def _climbs_the_front(placed: Placed, is_past_a_gap: Flags) -> Flags:
    """An LAD turns back only under the heart. What leads up from its end is a vein or a thoracic artery."""
    tree = placed.tree
    retreat_mm = _retreat_mm(tree, placed.along_mm)
    climbs = is_past_a_gap & (placed.height_mm > 0) & (placed.apical_mm > WALL_MM[1] / 2)
    return tree.at_or_beyond(climbs & (retreat_mm > MAX_WALL_RETREAT_MM))


def _jumped_off_the_heart(placed: Placed, gaps_mm: Floats, from_heart_mm: Floats) -> Flags:
    """Near the apex the fat is thin, and on the lateral wall too. Thoracic and lung vessels lie just beyond it."""
    tree = placed.tree
    is_off = (gaps_mm >= MIN_GAP_MM) & (placed.apical_mm > WALL_MM[1] / 2) & (from_heart_mm > MAX_APICAL_FAT_MM)
    on_lateral_wall = (placed.apical_mm > WALL_MM[0]) & (placed.lateral_mm > 2 * GROOVE_MM)
    is_off |= (gaps_mm >= LONG_GAPS_MM) & on_lateral_wall & (from_heart_mm > MAX_LATERAL_FAT_MM)
    return tree.sum_from_root(is_off * tree.steps_mm) >= MIN_GAP_MM


def _turned_back(placed: Placed) -> Flags:
    """Down a ventricle's wall and up again, and all that this leads to: the way back is a vein."""
    tree = placed.tree
    farthest_mm = tree.max_from_root(np.where(tree.from_root_mm > PROXIMAL_MM, placed.apical_mm, -np.inf))
    on_the_wall = (farthest_mm > WALL_MM[0]) & (farthest_mm < WALL_MM[1]) & (placed.degrees > 0)
    return tree.at_or_beyond(on_the_wall & (farthest_mm - placed.apical_mm > MAX_WALL_RETREAT_MM))


def _is_vein(placed: Placed, is_open: Flags, is_past_a_gap: Flags, clues: Clues) -> Flags:
    """Beyond a gap, too wide for its source or too dim for its width; and all that such a stretch leads to."""
    tree = placed.tree
    is_suspect = _widens_after_a_gap(tree, is_open)
    if clues.ct:
        is_dim = interpolate(clues.ct, tree.points) < MIN_WIDE_ARTERY_SHARE * clues.blood_hu
        is_suspect |= is_dim & is_past_a_gap
    # Motion widens and dims the RCA, and no large vein runs beside it.
    on_the_rca = (np.abs(placed.apical_mm) <= GROOVE_MM) & (placed.degrees < 0) & (placed.degrees > -CRUX_DEGREES)
    is_suspect &= is_open & (2 * tree.radii >= MIN_VEIN_DIAMETER_MM) & ~on_the_rca & (tree.from_root_mm > PROXIMAL_MM)
    return is_suspect | (tree.sum_from_root(is_suspect * tree.steps_mm) >= MIN_VEIN_MM)


def _retreat_mm(tree: Tree, progress_mm: Floats) -> Floats:
    """Arteries lead away from the ostia and towards the apex. A vein that touches one's tip leads back."""
    return tree.max_from_root(progress_mm) - progress_mm


def _widens_after_a_gap(tree: Tree, is_open: Flags) -> Flags:
    """Arteries narrow as they go, so what is much wider beyond a gap than before it is a vein."""
    limits = np.full(len(tree), np.inf)
    for node in np.flatnonzero(~is_open & is_open[tree.parents] & (tree.from_root_mm > CALIBRE_NODES)).tolist():
        path = tree.path(node)
        limits[node] = MAX_WIDENING * np.median(tree.radii[path[is_open[path]][-CALIBRE_NODES:]])
    return tree.radii > -tree.max_from_root(-limits)
