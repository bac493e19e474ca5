"""Vessels that reach a coronary tree and are no coronary arteries: grafts, veins, and what leaves the heart."""

import numpy as np

from coronode.anatomy.chambers import CAVITIES, HEART, Chambers
from coronode.anatomy.tree import Tree

MAX_DISTANCE_TO_HEART_MM = 18.0
MAX_DEPTH_IN_CAVITY_MM = 4.0  # The chambers' outlines may be this far off.


def on_the_heart(tree: Tree, chambers: Chambers) -> Tree:
    """Cut each vessel where more of what follows is astray than is on the heart."""
    astray = (chambers.distance_mm(tree.points, *HEART) > MAX_DISTANCE_TO_HEART_MM) | (
        chambers.distance_mm(tree.points, *CAVITIES) < -MAX_DEPTH_IN_CAVITY_MM
    )
    return tree.without(tree.sum_downstream(np.where(astray, -1.0, 1.0), floor=0) <= 0)
