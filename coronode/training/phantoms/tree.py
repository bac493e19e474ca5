"""A coronary tree as it grows on one body, and the ways in which a branch can be added to it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from coronode.core.analysis import Dominance
from coronode.core.curves import arc_lengths
from coronode.core.geometry import Floats, Point, Points
from coronode.core.segments import SEGMENTS, Segment
from coronode.training.phantoms.body import SAMPLE_MM, Body
from coronode.training.phantoms.traits import Traits

SHORTEST_BRANCH_MM = 12
FAINTEST_ENHANCEMENT = 0.55


@dataclass(eq=False)
class Vessel:
    """From its ostium, or from its parent's axis, to its tip."""

    name: str
    points: Points
    radii: Floats  # of the open lumen
    healthy_radii: Floats
    segments: NDArray[np.uint8]
    enhancement: Floats  # as a share of the aorta's HU

    def index_near(self, point: Point) -> int:
        return int(np.linalg.norm(self.points - point, axis=1).argmin())

    def index_at(self, along_mm: float) -> int:
        return min(int(along_mm / SAMPLE_MM), len(self.points) - 2)


class Tree:
    def __init__(self, rng: np.random.Generator, body: Body, traits: Traits) -> None:
        self.rng, self.body, self.heart, self.traits = rng, body, body.heart, traits
        drawn = (Dominance.RIGHT, Dominance.LEFT, Dominance.BALANCED)[rng.choice(3, p=(0.76, 0.12, 0.12))]
        self.dominance = traits.dominance or drawn
        self.vessels: list[Vessel] = []
        self._calibre = traits.calibre or rng.uniform(0.82, 1.15)
        self.wander_mm = rng.triangular(0.3, 0.8, 2.4)
        self.fat_mm = rng.triangular(-0.4, 0.4, 3.5)
        usual_fade = rng.uniform(0, 0.002)
        self._fade_per_mm = usual_fade if traits.fade_per_mm is None else traits.fade_per_mm
        self._levels = np.linspace(0.22, 0.9, 7) * self.heart.lv_length
        self.anterior_groove = self._levels, body.groove_angles(self._levels, 125, 45)
        self.inferior_groove = self._levels, body.groove_angles(self._levels, 245, 315)

    def named(self, name: str) -> Vessel:
        return next(vessel for vessel in self.vessels if vessel.name == name)

    def add(self, segment: Segment, points: Points, radii: ArrayLike, enhancement: float = 1) -> Vessel:
        along = arc_lengths(points)
        profile = np.interp(along / along[-1], np.linspace(0, 1, np.size(radii)), np.asarray(radii)) * self._calibre
        profile *= 1 + 0.04 * np.sin(along / self.rng.uniform(2, 5) + self.rng.uniform(0, 6))
        segments = np.full(len(points), segment, np.uint8)
        fade = np.maximum(enhancement * (1 - self._fade_per_mm * along), FAINTEST_ENHANCEMENT)
        self.vessels.append(Vessel(SEGMENTS[segment].vessel, points, profile.copy(), profile, segments, fade))
        return self.vessels[-1]

    def branch(self, segment: Segment, parent: Vessel, index: int, points: Points, radius: float) -> bool:
        """Add a branch, cut short before it would run into another artery."""
        others = np.vstack([np.c_[vessel.points, vessel.radii][::4] for vessel in self.vessels])
        distances, nearest = KDTree(others[:, :3]).query(points)
        collides = (distances < others[nearest, 3] + radius + 0.8) & (arc_lengths(points) > 9)
        if collides.any():
            points = points[: collides.argmax() - 4]
        if len(points) * SAMPLE_MM < SHORTEST_BRANCH_MM:
            return False
        radius = min(radius, 0.92 * parent.radii[index] / self._calibre)
        self.add(segment, points, [radius, 0.82 * radius, 0.3 * radius + 0.33, 0.42], parent.enhancement[index])
        return True

    def over_lv(
        self, segment: Segment, parent: Vessel, index: int, reach: float, degrees: float, radius: float
    ) -> bool:
        """A branch that leaves its parent sideways, then turns to the apex at `degrees`."""
        start = parent.points[index]
        level, angle = self.heart.lv_coordinates(self.body.pose.standard(start[None])[0])
        end = min(max(reach * self.heart.lv_length, level + 20), 0.95 * self.heart.lv_length)
        share = np.array([0.25, 0.5, 0.75, 1])
        course = self.heart.on_lv(level + (end - level) * share, angle + (degrees - angle) * share**0.55)
        points = self.body.route(start, course, 0.7 * radius + 0.5 * self.fat_mm, 0, self.wander_mm)
        if not self.branch(segment, parent, index, points, radius):
            return False
        branch = self.vessels[-1]
        if self.traits.side_branches and radius > 0.95 and self.rng.random() < 0.5:
            fork = int(len(branch.points) * self.rng.uniform(0.25, 0.55))
            aside = degrees + self.rng.choice([-1, 1]) * self.rng.uniform(16, 26)
            self.over_lv(Segment.OTHER, branch, fork, reach * 0.9, aside, self.rng.uniform(0.55, 0.8))
        return True

    def series(self, names: list[Segment], parent: Vessel, plans: list[tuple[float, float, float, float]]) -> list[int]:
        """Branches named in the order they leave. A plan is (mm along the parent, reach, degrees, radius)."""
        origins: list[int] = []
        for along_mm, reach, degrees, radius in plans:
            segment = names[len(origins)] if len(origins) < len(names) else Segment.OTHER
            if self.over_lv(segment, parent, parent.index_at(along_mm), reach, degrees, radius):
                origins.append(parent.index_at(along_mm))
        return origins

    def descending(self, segment: Segment, parent: Vessel, index: int) -> None:
        levels, angles = np.array(self.inferior_groove)[:, : self.rng.integers(4, 7)]
        points = self.body.route(parent.points[index], self.heart.on_lv(levels, angles), 1.4, 0, 0.6 * self.wander_mm)
        self.branch(segment, parent, index, points, self.rng.uniform(0.95, 1.35))

    def twig(self, parent: Vessel, index: int, direction: Point, length_mm: float = 25, radius: float = 0.6) -> None:
        """An unnamed branch over an atrium or the RV."""
        start = parent.points[index]
        course = self.body.pose.standard(start[None]) + np.outer([0.35, 0.7, 1], direction) * length_mm
        points = self.body.route(start, course, radius + 0.5, 0, self.wander_mm, free_mm=3)
        self.branch(Segment.OTHER, parent, index, points, radius * self.rng.uniform(0.8, 1.25))
