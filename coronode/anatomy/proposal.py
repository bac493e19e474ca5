"""Every path from the ostia that might be an artery."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from coronode.anatomy.chambers import AORTIC_EDGE_MM
from coronode.anatomy.evidence import Profile, evidence_of
from coronode.anatomy.field import Field, interpolate
from coronode.anatomy.frame import HeartFrame, Placed
from coronode.anatomy.ostia import aortic_entries, from_the_wall
from coronode.anatomy.ridges import Ridges
from coronode.anatomy.search import SAME_VESSEL_MM, Graph, candidates, cheapest_ways
from coronode.anatomy.tree import Nodes, Tree
from coronode.core.curves import norm, ramp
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
OUTSIDE_COST = 1.0  # for each millimetre outside the accepted arteries


@dataclass(frozen=True, eq=False)
class Proposal:
    tree: Tree
    evidence: Floats  # a row for each node
    contrasts: Floats  # how far each stands out from what is round it, as a share of the aorta's HU

    @cached_property
    def paths(self) -> list[Nodes]:
        return [self.tree.path(leaf) for leaf in self.tree.leaves]


class Search:
    """Over the maps of one scan. That of the lumen is no evidence: it is empty where an artery was taken for a vein."""

    def __init__(self, maps: LumenMap, lumen: Field, frame: HeartFrame, ct: Volume, blood_hu: float) -> None:
        assert frame.chambers
        self._frame, self._chambers, self._ct, self._blood_hu = frame, frame.chambers, ct, blood_hu
        vein_map = maps.veins or replace(maps.course, values=0 * maps.course.values)
        self._course, self._veins = Field(maps.course), Field(vein_map)
        self._artery = Field(replace(maps.course, values=maps.course.values + OTHER_KIND_SHARE * vein_map.values))
        self._graph = graph = Graph(Ridges.of(maps.course, vein_map), LONGEST_GAP_MM)
        points = graph.ridges.points
        self._entries = aortic_entries(graph, self._chambers, lumen, self._is_open)
        self._costs = graph.costs(self._is_bright_artery, self._chambers.root.valve, _ease(points, frame))
        self._from_ostia = cheapest_ways(self._costs, *self._entries)
        # A rival search from the large veins: a small vessel belongs to whichever it leads to.
        vein = Field(replace(vein_map, values=vein_map.values + OTHER_KIND_SHARE * maps.course.values))
        sure = np.flatnonzero(self._veins(points) - self._course(points) >= SURE_VEIN)
        self._from_veins, _ = cheapest_ways(graph.costs(vein), sure, np.zeros(len(sure)))

    def propose(self) -> Proposal:
        return self._along(*self._from_ostia)

    def propose_beyond(self, accepted: Tree) -> Proposal:
        """With all else reached from these arteries by a short way. The cheapest may have led through a vein."""
        points, links = self._graph.ridges.points, self._costs.tocoo(copy=True)
        is_outside = KDTree(accepted.points).query(points, distance_upper_bound=SAME_VESSEL_MM)[0] > SAME_VESSEL_MM
        links.data += OUTSIDE_COST * norm(points[links.row] - points[links.col]) * is_outside[links.col]
        return self._along(*cheapest_ways(links.tocsr(), *self._entries))

    def _along(self, totals: Floats, previous: Nodes) -> Proposal:
        graph = self._graph
        tree = candidates(graph, totals, previous, lambda points: self._artery(points) - WORTHLESS_CHANCE, LEAST_WORTH)
        if not len(tree):
            return Proposal(tree, np.empty((0, 0)), np.empty(0))
        tree = from_the_wall(tree, self._chambers)
        rivals = np.array([self._from_ostia[0], self._from_veins])[:, graph.finder.query(tree.points)[1]]
        profile = Profile.along(tree, self._brightness)
        evidence = evidence_of(Placed(tree, self._frame), self._course, self._veins, profile, rivals)
        return Proposal(tree, evidence, profile.on_axis - profile.outer)

    def _brightness(self, points: Points) -> Floats:
        """The same whether or not the scan keeps what lies below 0 HU."""
        return np.clip(interpolate(self._ct, points) / self._blood_hu, 0, 2)

    def _is_open(self, points: Points) -> Floats:
        """The aorta's outline often leaves out part of a sinus, and the blood there is no gap."""
        return np.maximum(self._artery(points), ramp(self._brightness(points), *BLOOD_SHARES))

    def _is_bright_artery(self, points: Points) -> Floats:
        return self._artery(points) * (DIM_SHARE + (1 - DIM_SHARE) * ramp(self._brightness(points), *BRIGHT_SHARES))


def _ease(points: Points, frame: HeartFrame) -> Floats:
    """An artery always runs in the right atrioventricular groove, where motion often smears it away."""
    assert frame.chambers
    to_ra, to_rv = (frame.chambers.distance_mm(points, side) for side in (Structure.RA, Structure.RV))
    in_groove = ramp(np.maximum(to_ra, to_rv), *GROOVE_EDGE_MM) * (np.minimum(to_ra, to_rv) > -AORTIC_EDGE_MM)
    return np.asarray(1 - (1 - IN_GROOVE_SHARE) * in_groove * (frame.degrees(points) < 0))
