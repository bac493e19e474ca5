"""The cheapest way across one gap."""

import numpy as np

from coronode.anatomy.clues import Clues
from coronode.anatomy.tree import NODE_SPACING_MM
from coronode.core.curves import arc_lengths, norm, normals, resample, smooth, unit
from coronode.core.geometry import Point, Points

SUPPORTED_SHARE = 0.35  # of its length is what a stretch costs where the course map shows the way
CORRIDOR_MM = 4


def cheapest_bridge(start: Point, leaving: Point, end: Point, arriving: Point, clues: Clues) -> tuple[Points, float]:
    """The path through the course map near the smooth curve between two ends, and its cost in millimetres."""
    span = float(norm(end - start))
    controls = np.array([start, start + leaving * span / 3, end - arriving * span / 3, end])
    t = np.linspace(0, 1, 20)[:, None]
    guide = resample(
        (np.array([1, 3, 3, 1]) * t ** np.arange(4) * (1 - t) ** np.arange(3, -1, -1)) @ controls, NODE_SPACING_MM
    )
    path = smooth(_through_corridor(guide, clues), 1.5)
    support = clues.support(path).mean()
    return resample(path, NODE_SPACING_MM), float(arc_lengths(path)[-1] * (1 - (1 - SUPPORTED_SHARE) * support))


def _through_corridor(guide: Points, clues: Clues) -> Points:
    """Dynamic programming over the guide's cross-sections. Where the map says nothing, the guide wins."""
    offsets = np.mgrid[-CORRIDOR_MM : CORRIDOR_MM + 1, -CORRIDOR_MM : CORRIDOR_MM + 1].reshape(2, -1).T
    first, second = normals(unit(guide[-1] - guide[0]))
    points = guide[:, None] + offsets[:, :1] * first + offsets[:, 1:] * second
    costs = 1 - 0.5 * clues.support(points) - 0.4 * clues.course(points) + 0.02 * norm(offsets)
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
