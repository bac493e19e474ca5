"""Every path from the ostia that might be an artery."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from coronode.anatomy.chambers import AORTIC_EDGE_MM
from coronode.anatomy.evidence import Profile, evidence_of
from coronode.anatomy.field import Field, interpolate
from coronode.anatomy.frame import HeartFrame, Placed
from coronode.anatomy.ostia import aortic_entries, from_the_wall
from coronode.anatomy.ridges import Ridges
from coronode.anatomy.search import Graph, candidates, cheapest_ways
from coronode.anatomy.tree import Nodes, Tree
from coronode.core.curves import ramp
from coronode.core.geometry import Floats, Points, Volume
from coronode.core.lumen import LumenMap
from coronode.core.segments import Structure

LONGEST_GAP_MM = 20.0
OTHER_KIND_SHARE = 0.25  # The network cannot be sure which a small vessel is, so either search may follow it.
WORTHLESS_CHANCE = 0.14
LEAST_WORTH = 2.5  # in millimetres of a certain vessel
SURE_VEIN = 0.8  # by which its chance is above that of an artery
BLOOD_SHARES = (0.3, 0.7)  # of the aorta's HU
BRIGHT_SHARES = (0.1, 0.45)
DIM_SHARE = 0.3  # of its chance: the network also marks twigs and streaks, which link everything to everything
GROOVE_EDGE_MM = (20.0, 12.0)
IN_GROOVE_SHARE = 0.25  # of a link's cost


@dataclass(frozen=True, eq=False)
class Proposal:
    tree: Tree
    evidence: Floats  # a row for each node
    contrasts: Floats  # how far each stands out from what is round it, as a share of the aorta's HU

    @cached_property
    def paths(self) -> list[Nodes]:
        return [self.tree.path(leaf) for leaf in self.tree.leaves]

    @classmethod
    def of(cls, maps: LumenMap, lumen: Field, frame: HeartFrame, ct: Volume, blood_hu: float) -> Self:
        """The map of the lumen is no evidence: it is empty wherever the network took an artery for a vein."""
        assert frame.chambers
        chambers, vein_map = frame.chambers, maps.veins or replace(maps.course, values=0 * maps.course.values)
        course, veins = Field(maps.course), Field(vein_map)
        artery = Field(replace(maps.course, values=maps.course.values + OTHER_KIND_SHARE * vein_map.values))
        vein = Field(replace(vein_map, values=vein_map.values + OTHER_KIND_SHARE * maps.course.values))

        def brightness(points: Points) -> Floats:
            """The same whether or not the scan keeps what lies below 0 HU."""
            return np.clip(interpolate(ct, points) / blood_hu, 0, 2)

        def is_open(points: Points) -> Floats:
            """The aorta's outline often leaves out part of a sinus, and the blood there is no gap."""
            return np.maximum(artery(points), ramp(brightness(points), *BLOOD_SHARES))

        def is_bright_artery(points: Points) -> Floats:
            return artery(points) * (DIM_SHARE + (1 - DIM_SHARE) * ramp(brightness(points), *BRIGHT_SHARES))

        graph = Graph(Ridges.of(maps.course, vein_map), LONGEST_GAP_MM)
        entries = aortic_entries(graph, chambers, lumen, is_open)
        costs = graph.costs(is_bright_artery, chambers.root.valve, _ease(graph.ridges.points, frame))
        from_ostia, previous = cheapest_ways(costs, *entries)
        tree = candidates(graph, from_ostia, previous, lambda points: artery(points) - WORTHLESS_CHANCE, LEAST_WORTH)
        if not len(tree):
            return cls(tree, np.empty((0, 0)), np.empty(0))
        tree = from_the_wall(tree, chambers)
        # A rival search from the large veins: a small vessel belongs to whichever it leads to.
        sure = np.flatnonzero(veins(graph.ridges.points) - course(graph.ridges.points) >= SURE_VEIN)
        from_veins, _ = cheapest_ways(graph.costs(vein), sure, np.zeros(len(sure)))
        totals = np.array([from_ostia, from_veins])[:, graph.finder.query(tree.points)[1]]
        profile = Profile.along(tree, brightness)
        evidence = evidence_of(Placed(tree, frame), course, veins, profile, totals)
        return cls(tree, evidence, profile.on_axis - profile.outer)


def _ease(points: Points, frame: HeartFrame) -> Floats:
    """An artery always runs in the right atrioventricular groove, where motion often smears it away."""
    assert frame.chambers
    to_ra, to_rv = (frame.chambers.distance_mm(points, side) for side in (Structure.RA, Structure.RV))
    in_groove = ramp(np.maximum(to_ra, to_rv), *GROOVE_EDGE_MM) * (np.minimum(to_ra, to_rv) > -AORTIC_EDGE_MM)
    return np.asarray(1 - (1 - IN_GROOVE_SHARE) * in_groove * (frame.degrees(points) < 0))
