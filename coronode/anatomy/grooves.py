"""What each step of a tree earns as part of the LAD, the circumflex, the RCA or the PDA.

A step earns what it gains along the vessel's groove and pays for leaving it, in millimetres. The pairs below are soft
thresholds, from where a thing is not so to where it is.
"""

import numpy as np

from coronode.anatomy.frame import RING_RADIUS_MM, Placed
from coronode.core.curves import ramp
from coronode.core.geometry import Floats
from coronode.core.segments import Structure

MAX_DISTANCE_TO_LA_MM = 25.0  # Ren et al. 2023
MAX_DISTANCE_TO_LV_MM = 30.0
NEARNESS_WEIGHT = 0.3
RING_EDGE_MM = (30.0, 5.0)  # from the atrioventricular groove
ROOT_TO_RING_MM = (10.0, 20.0)  # from the ostium

STRAYING_COST = 0.8
RING_TO_VENTRICLE_MM = (-5.0, 10.0)  # along the axis
APICAL_TO_BASAL_MM = (55.0, 40.0)
ANTERIOR_DEGREES = (60.0, 90.0)  # round the ring, where the front of the heart ends
GROOVE_EDGE_MM = (14.0, 26.0)  # from the anterior interventricular groove
BESIDE_GROOVE_MM = (8.0, 15.0)
BESIDE_GROOVE_COST = 0.7
ESTIMATED_GROOVE_EDGE_MM = (24.0, 36.0)
ESTIMATED_LAD_MM = 15.0  # An LAD lies at most about this far to the right of the estimated septum.
ESTIMATED_RV_WALL_MM = (25.0, 35.0)

INFERIOR_DEGREES = (100.0, 130.0)  # round the ring, where the diaphragmatic surface begins
PDA_SCATTER_MM = 9.0  # from the inferior interventricular groove
ESTIMATED_PDA_SCATTER_MM = 20.0
PDA_BASE_MM = (45.0, 15.0)  # along the axis
DESCENT_COSINES = (0.3, 0.6)


def lad_progress(placed: Placed) -> Floats:
    """Towards the apex, by the septum, over the top of the heart."""
    basal = ramp(placed.along_mm, *APICAL_TO_BASAL_MM)  # All vessels meet at the apex.
    round_the_ring = ramp(np.abs(placed.degrees), *ANTERIOR_DEGREES) * basal
    # Without chambers the groove's place is unknown, but diagonals all lie to its left.
    off_groove = np.abs(placed.lateral_mm + (ESTIMATED_LAD_MM if placed.frame.chambers is None else 0))
    progress = placed.gain(placed.along_mm) - STRAYING_COST * placed.gain(off_groove) * ramp(
        placed.along_mm, *RING_TO_VENTRICLE_MM
    )
    if placed.frame.chambers:  # A large diagonal may reach the apex where the LAD itself has faded.
        progress -= BESIDE_GROOVE_COST * ramp(placed.lateral_mm, *BESIDE_GROOVE_MM) * np.maximum(progress, 0)
    over_the_rv = ramp(-placed.lateral_mm, *(GROOVE_EDGE_MM if placed.frame.chambers else ESTIMATED_RV_WALL_MM)) * basal
    over_the_lv = off_anterior_groove(placed) * basal
    astray: Floats = np.max([round_the_ring, over_the_rv, over_the_lv], axis=0)
    return progress - placed.tree.steps_mm * astray


def off_anterior_groove(placed: Placed) -> Floats:
    return ramp(placed.lateral_mm, *(GROOVE_EDGE_MM if placed.frame.chambers else ESTIMATED_GROOVE_EDGE_MM))


def cx_progress(placed: Placed) -> Floats:
    """Round the ring to the left, near both the left atrium and the left ventricle."""
    progress = _ring_progress(placed, +1)
    if chambers := placed.frame.chambers:
        near_la = chambers.distance_mm(placed.tree.points, Structure.LA) <= MAX_DISTANCE_TO_LA_MM
        near_lv = chambers.distance_mm(placed.tree.points, Structure.LV) <= MAX_DISTANCE_TO_LV_MM
        progress += NEARNESS_WEIGHT * placed.tree.steps_mm * (near_la.astype(int) + near_lv - 2)
    return progress


def rca_progress(placed: Placed) -> Floats:
    """Round the ring to the right, as far as it goes."""
    return _ring_progress(placed, -1)


def _ring_progress(placed: Placed, sense: int) -> Floats:
    in_groove = ramp(placed.off_ring_mm, *RING_EDGE_MM)
    # By angle, or a branch on the outside of the bend would earn more than the groove.
    progress = sense * RING_RADIUS_MM * np.radians((placed.gain(placed.degrees) + 180) % 360 - 180)
    # Leaving the root, both arteries cross the ring before they follow it.
    straying = np.maximum(placed.gain(placed.off_ring_mm), 0) * ramp(placed.tree.from_root_mm, *ROOT_TO_RING_MM)
    return np.minimum(progress, progress * in_groove) - straying


def pda_progress(placed: Placed) -> Floats:
    """Towards the apex, by the septum, under the heart."""
    scatter_mm = PDA_SCATTER_MM if placed.frame.chambers else ESTIMATED_PDA_SCATTER_MM
    in_groove = ramp(np.abs(placed.degrees), *INFERIOR_DEGREES) * np.exp(-((placed.lateral_mm / scatter_mm) ** 2))
    # The base tells most: towards the apex all branches draw together, and a PDA may be short.
    weight = 0.2 + 0.8 * ramp(placed.along_mm, *PDA_BASE_MM)
    progress = placed.gain(placed.along_mm)
    descends = ramp(progress / np.maximum(placed.tree.steps_mm, 1e-6), *DESCENT_COSINES)
    return np.asarray(progress * in_groove * weight * descends)
