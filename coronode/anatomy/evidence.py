"""What the judge is told about each node of a proposed tree. Every measure is of about unit size."""

from typing import NamedTuple

import numpy as np

from coronode.anatomy.frame import Placed
from coronode.anatomy.search import Chance
from coronode.anatomy.sections import rays
from coronode.anatomy.tree import NO_PARENT, Tree
from coronode.core.curves import norm, unit
from coronode.core.geometry import Floats
from coronode.core.segments import Structure

RING_RADII_MM = (1.2, 2.6)
STRAIGHT_ON_MM = np.array([2.5, 4, 5.5])
FARTHEST_COST = 300.0
LANDMARKS = (Structure.MYOCARDIUM, Structure.RV, Structure.LA, Structure.RA, Structure.AORTA)


class Profile(NamedTuple):
    """The brightness on the axis and in two rings round it, which together tell a small vessel's size."""

    on_axis: Floats
    inner: Floats
    outer: Floats

    @classmethod
    def along(cls, tree: Tree, brightness: Chance) -> "Profile":
        around = rays(unit(tree.steps + 1e-6))[:, ::2]
        rings = (np.median(brightness(tree.points[:, None] + mm * around), axis=1) for mm in RING_RADII_MM)
        return cls(brightness(tree.points), *rings)


def evidence_of(placed: Placed, course: Chance, veins: Chance, profile: Profile, costs: Floats) -> Floats:
    """`costs` are those of the way to each node from the ostia, and from the large veins."""
    tree, rivals = placed.tree, np.log1p(np.minimum(costs, FARTHEST_COST)) / 3
    seen = course(tree.points), veins(tree.points), *profile
    return np.column_stack([*seen, *rivals, *_branching(tree), *_place(placed), *_hops(tree, course, veins)])


def _branching(tree: Tree) -> list[Floats]:
    is_side_branch = tree.parents != np.arange(len(tree)) - 1
    feeds = np.log1p(tree.sum_downstream(tree.steps_mm)) / 4
    return [tree.from_root_mm / 100, is_side_branch.astype(float), tree.is_fork.astype(float), feeds]


def _place(placed: Placed) -> list[Floats]:
    tree, frame = placed.tree, placed.frame
    assert frame.chambers
    assert frame.apex is not None
    distances = [np.arcsinh(frame.chambers.distance_mm(tree.points, each) / 5) / 2 for each in LANDMARKS]
    from_valve_mm, angles = norm(tree.points - frame.chambers.root.valve), np.radians(placed.degrees)
    retreat = np.log1p(tree.max_from_root(from_valve_mm) - from_valve_mm) / 2
    return [*distances, placed.along_mm / frame.along_mm(frame.apex), np.sin(angles), np.cos(angles), retreat]


def _hops(tree: Tree, *maps: Chance) -> list[Floats]:
    """Where a path turns on to a vessel that it crosses, both run straight on. Round a true bend neither does."""
    back = np.where(tree.parents == NO_PARENT, np.arange(len(tree)), tree.parents)
    corner = back[back[back]]
    corners, before = tree.points[corner], corner[corner]
    arriving, leaving = unit(corners - tree.points[before]), unit(tree.points - corners)
    turns = np.arccos(np.clip((arriving * leaving).sum(axis=1), -1, 1)) * (before != corner) / 1.5
    lines = [corners[:, None] + way[:, None] * STRAIGHT_ON_MM[:, None] for way in (-leaving, arriving)]
    return [turns, *(chance(line).mean(axis=1) for line in lines for chance in maps)]
