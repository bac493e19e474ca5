"""Bypass grafts. They are reported, and taken out of the tree so that none gets a coronary's name."""

import numpy as np

from coronode.anatomy.chambers import HEART, Chambers
from coronode.anatomy.clues import Clues
from coronode.anatomy.ostia import ROOT_HEIGHTS_MM
from coronode.anatomy.skeleton import Piece
from coronode.anatomy.tree import Flags, Nodes, Tree
from coronode.core.analysis import Concern, QualityNote
from coronode.core.curves import unit
from coronode.core.geometry import Points
from coronode.core.segments import Structure

MIN_GRAFT_MM = 35.0
MIN_GRAFT_DIAMETER_MM = 1.5
MIN_CLIMB_MM = 25.0  # from the anastomosis
MIN_ABOVE_OSTIA_MM = 10.0
MIN_ANASTOMOSIS_MM = 20.0  # from the ostium; nearer, what climbs is an atrial branch
MIN_RUNOFF_MM3 = 10.0
MIN_GRAFT_TO_HEART_MM = 10.0
ON_AORTA_MM = 6.0
MAX_GRAFT_HEIGHT_MM = 75.0  # above the valve; the arch's branches leave higher
MIN_STUB_MM = 8.0
MIN_STUB_DIAMETER_MM = 2.2
MIN_FORWARD_COSINE = 0.3
MIN_FOOT_CLIMB_MM = 15.0
MIN_FOOT_FROM_OSTIUM_MM = 45.0
MIN_FOOT_SHARE = 0.55  # of the aorta's HU
MIN_FOOT_LIFT_MM = 6.0
FOOT_TO_VENTRICLES_MM = 18.0
VENTRICLES = (Structure.MYOCARDIUM, Structure.RV)

AORTIC_GRAFT = QualityNote(
    Concern.GRAFT, "A vessel leaves the aorta above the sinuses, probably a bypass graft: it is not named or measured."
)
THORACIC_GRAFT = QualityNote(
    Concern.GRAFT, "A vessel joins a coronary artery from above, probably a bypass graft: it is not named or measured."
)


def without_grafts(tree: Tree, strays: list[Piece], clues: Clues) -> tuple[Tree, list[QualityNote]]:
    """Seen from the ostium, a graft is a branch that climbs away. One that reaches no tree is among the `strays`."""
    chambers = clues.chambers
    unwanted, notes = np.zeros(len(tree), bool), []
    for leaf in tree.leaves:
        climb = _last_climb(tree, leaf, chambers)
        from_aorta = chambers is not None and bool(_on_ascending_aorta(tree.points[[leaf]], chambers)[0])
        is_high = tree.points[leaf, 2] >= tree.points[tree.roots, 2].max() + MIN_ABOVE_OSTIA_MM
        if _could_be_graft(tree, climb) and (from_aorta or (is_high and _off_heart(tree.points[climb], chambers))):
            unwanted[climb] = True
            notes.append(AORTIC_GRAFT if from_aorta else THORACIC_GRAFT)
        elif _lifts_off_the_front(tree, climb, clues):
            unwanted[climb] = True
            notes.append(THORACIC_GRAFT)
    if chambers and any(_leaves_ascending_aorta(piece, chambers, clues) for piece in strays):
        notes.append(AORTIC_GRAFT)
    return tree.without(unwanted), list(dict.fromkeys(notes))


def _last_climb(tree: Tree, leaf: int, chambers: Chambers | None) -> Nodes:
    """The end of a path, from its lowest point or its last real fork. Off the heart, a graft only brushes others."""
    path = tree.path(leaf)
    path = path[tree.points[path, 2].argmin() :]
    forks = [tree.parents[node] for node in tree.side_branches(path) if tree.downstream_mm3[node] >= MIN_RUNOFF_MM3]
    forks = [fork for fork in forks if chambers is None or not _off_heart(tree.points[[fork]], chambers)]
    return np.asarray(path[path > max(forks, default=path[0])])


def _could_be_graft(tree: Tree, nodes: Nodes) -> bool:
    seen = nodes[tree.gap_steps_mm[nodes] == 0]  # Far from the heart the network does not look.
    return bool(
        tree.steps_mm[seen].sum() >= MIN_GRAFT_MM
        and np.ptp(tree.points[nodes, 2]) >= MIN_CLIMB_MM
        and 2 * np.quantile(tree.radii[seen], 0.3) >= MIN_GRAFT_DIAMETER_MM
        and tree.from_root_mm[nodes[0]] >= MIN_ANASTOMOSIS_MM
    )


def _lifts_off_the_front(tree: Tree, nodes: Nodes, clues: Clues) -> bool:
    """The foot of a graft to the LAD, whose upper part the network takes for a lung vessel. A vein would be dim."""
    nodes = nodes[tree.gap_steps_mm[nodes] == 0]
    if not (len(nodes) and clues.chambers and clues.ct):
        return False
    points = tree.points[nodes]
    return bool(
        np.ptp(points[:, 2]) >= MIN_FOOT_CLIMB_MM
        and tree.from_root_mm[nodes[0]] >= MIN_FOOT_FROM_OSTIUM_MM
        and 2 * np.median(tree.radii[nodes]) >= MIN_GRAFT_DIAMETER_MM
        and np.median(clues.ct.at(points)) >= MIN_FOOT_SHARE * clues.blood_hu
        and max(clues.chambers.distance_mm(points[:1], side)[0] for side in VENTRICLES) <= FOOT_TO_VENTRICLES_MM
        and clues.chambers.distance_mm(points[-1:], *HEART)[0] >= MIN_FOOT_LIFT_MM
    )


def _off_heart(points: Points, chambers: Chambers | None) -> bool:
    """A cardiac vein climbs too, but in its groove."""
    return chambers is None or bool(np.median(chambers.distance_mm(points, *HEART)) >= MIN_GRAFT_TO_HEART_MM)


def _on_ascending_aorta(points: Points, chambers: Chambers) -> Flags:
    is_near, heights = chambers.distance_mm(points, Structure.AORTA) <= ON_AORTA_MM, chambers.root.height_mm(points)
    return is_near & (heights > ROOT_HEIGHTS_MM[1]) & (heights <= MAX_GRAFT_HEIGHT_MM)


def _leaves_ascending_aorta(piece: Piece, chambers: Chambers, clues: Clues) -> bool:
    """Grafts are sewn to the front of the aorta and point away from it. Streaks in the vena cava lie beside it.

    A stub is enough, since a graft may soon be too far from the heart for the network to follow it.
    """
    ends = piece.ends
    starts = _on_ascending_aorta(ends.points, chambers) & (ends.calibres_mm >= MIN_STUB_DIAMETER_MM)
    if piece.length_mm < MIN_STUB_MM or not starts.any():
        return False
    ahead = ends.points + MIN_STUB_MM * ends.inward
    gains_mm = chambers.distance_mm(ahead, Structure.AORTA) - chambers.distance_mm(ends.points, Structure.AORTA)
    starts &= gains_mm >= MIN_STUB_MM / 2
    starts &= -unit(ahead - chambers.nearest_on(Structure.AORTA, ahead))[:, 1] >= MIN_FORWARD_COSINE
    if clues.ct:
        starts &= clues.is_blood(ends.points)
    return bool(starts.any())
