"""A named coronary tree, laid in the grooves of one body."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from coronode.core.analysis import Dominance
from coronode.core.geometry import Floats, Point, Points
from coronode.core.segments import SEGMENTS, Segment
from coronode.training.phantoms.body import SAMPLE_MM, Body, arc_lengths, spline_through
from coronode.training.phantoms.shapes import unit
from coronode.training.phantoms.traits import Graft, LeftOrigin, Traits

LARGE_SEPTAL_RADIUS_MM = 0.75
SHORTEST_BRANCH_MM = 12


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


class Coronaries:
    def __init__(self, rng: np.random.Generator, body: Body, traits: Traits) -> None:
        self._rng, self._body, self._heart, self._traits = rng, body, body.heart, traits
        drawn = (Dominance.RIGHT, Dominance.LEFT, Dominance.BALANCED)[rng.choice(3, p=(0.76, 0.12, 0.12))]
        self.dominance = traits.dominance or drawn
        self.vessels: list[Vessel] = []
        self._calibre = traits.calibre or rng.uniform(0.82, 1.15)
        self._wander_mm = rng.triangular(0.3, 0.8, 2.4)
        self._fat_mm = rng.triangular(-0.4, 0.4, 3.5)
        self._fade_per_mm = rng.uniform(0, 0.002)
        self._levels = np.linspace(0.22, 0.9, 7) * self._heart.lv_length
        self.anterior_groove = self._levels, body.groove_angles(self._levels, 125, 45)
        self.inferior_groove = self._levels, body.groove_angles(self._levels, 245, 315)
        self._left_tree()
        self._right_tree()
        for graft in traits.grafts:
            self._graft(graft)

    def named(self, name: str) -> Vessel:
        return next(vessel for vessel in self.vessels if vessel.name == name)

    def _add(self, segment: Segment, points: Points, radii: ArrayLike, enhancement: float = 1) -> Vessel:
        along = arc_lengths(points)
        profile = np.interp(along / along[-1], np.linspace(0, 1, np.size(radii)), np.asarray(radii)) * self._calibre
        profile *= 1 + 0.04 * np.sin(along / self._rng.uniform(2, 5) + self._rng.uniform(0, 6))
        segments = np.full(len(points), segment, np.uint8)
        fade = enhancement * (1 - self._fade_per_mm * along)
        self.vessels.append(Vessel(SEGMENTS[segment].vessel, points, profile.copy(), profile, segments, fade))
        return self.vessels[-1]

    def _branch(self, segment: Segment, parent: Vessel, index: int, points: Points, radius: float) -> bool:
        """Add a branch, cut short before it would run into another artery."""
        others = np.vstack([np.c_[vessel.points, vessel.radii][::4] for vessel in self.vessels])
        distances, nearest = KDTree(others[:, :3]).query(points)
        collides = (distances < others[nearest, 3] + radius + 0.8) & (arc_lengths(points) > 9)
        if collides.any():
            points = points[: collides.argmax() - 4]
        if len(points) * SAMPLE_MM < SHORTEST_BRANCH_MM:
            return False
        radius = min(radius, 0.92 * parent.radii[index] / self._calibre)
        self._add(segment, points, [radius, 0.82 * radius, 0.3 * radius + 0.33, 0.42], parent.enhancement[index])
        return True

    def _over_lv(
        self, segment: Segment, parent: Vessel, index: int, reach: float, degrees: float, radius: float
    ) -> bool:
        """A branch that leaves its parent sideways, then turns to the apex at `degrees`."""
        start = parent.points[index]
        level, angle = self._heart.lv_coordinates(self._body.pose.standard(start[None])[0])
        end = min(max(reach * self._heart.lv_length, level + 20), 0.95 * self._heart.lv_length)
        share = np.array([0.25, 0.5, 0.75, 1])
        course = self._heart.on_lv(level + (end - level) * share, angle + (degrees - angle) * share**0.55)
        points = self._body.route(start, course, 0.7 * radius + 0.5 * self._fat_mm, 0, self._wander_mm)
        if not self._branch(segment, parent, index, points, radius):
            return False
        branch = self.vessels[-1]
        if self._traits.side_branches and radius > 0.95 and self._rng.random() < 0.5:
            fork = int(len(branch.points) * self._rng.uniform(0.25, 0.55))
            aside = degrees + self._rng.choice([-1, 1]) * self._rng.uniform(16, 26)
            self._over_lv(Segment.OTHER, branch, fork, reach * 0.9, aside, self._rng.uniform(0.55, 0.8))
        return True

    def _series(
        self, names: list[Segment], parent: Vessel, plans: list[tuple[float, float, float, float]]
    ) -> list[int]:
        """Branches named in the order they leave. A plan is (mm along the parent, reach, degrees, radius)."""
        origins: list[int] = []
        for along_mm, reach, degrees, radius in plans:
            segment = names[len(origins)] if len(origins) < len(names) else Segment.OTHER
            if self._over_lv(segment, parent, parent.index_at(along_mm), reach, degrees, radius):
                origins.append(parent.index_at(along_mm))
        return origins

    def _left_tree(self) -> None:
        rng, heart, body, origin = self._rng, self._heart, self._body, self._traits.left_origin
        ostium, outside = body.on_aorta(
            rng.uniform(12, 17), 25 if origin is LeftOrigin.RIGHT_SINUS else rng.normal(110, 8), rng.uniform(-5, -1)
        )
        if origin is LeftOrigin.NO_LEFT_MAIN:
            self._lad(ostium, 1)
            self._circumflex(body.on_aorta(12, 145)[0], 1)
            return
        course = [outside, outside + unit(heart.on_lv(3, 112, 7) - outside) * rng.triangular(1, 3, 12)]
        if origin is LeftOrigin.RIGHT_SINUS:
            course = [heart.on_root(14, angle, 21) for angle in (45, 75, 105)] + [heart.on_lv(3, 112, 7)]
        radius = rng.uniform(1.9, 2.5)
        stem = self._add(Segment.LM, body.route(ostium, course, 2.6, hug_from=1), [1.12 * radius, radius, radius])
        fork = len(stem.points) - 1
        self._lad(stem.points[fork], stem.enhancement[fork])
        self._circumflex(stem.points[fork], stem.enhancement[fork])
        self._side_branches_of_left(stem)

    def _side_branches_of_left(self, stem: Vessel) -> None:
        ramus = self._rng.random() < 0.25 if self._traits.ramus is None else self._traits.ramus
        for degrees in (150, 160, 140) if ramus else ():
            reach, radius = self._rng.uniform(0.5, 0.8), self._rng.uniform(0.9, 1.4)
            if self._over_lv(Segment.RI, stem, len(stem.points) - 1, reach, degrees, radius):
                break

    def _lad(self, start: Point, enhancement: float) -> None:
        rng, heart = self._rng, self._heart
        levels, angles = self.anterior_groove
        apex = heart.about_lv(heart.lv_length + 2, 0, 5)
        wrap = [apex, heart.on_lv(heart.lv_length * rng.uniform(0.9, 0.96), 305)][: rng.choice(3, p=(0.15, 0.4, 0.45))]
        course = np.vstack(
            [heart.on_lv(levels, angles + np.array([13, 7, 3, 2, 2, 2, 2]), np.linspace(7, 2, 7)), *wrap]
        )
        points = self._body.route(start, course, 1.2 + self._fat_mm, 0.25, self._wander_mm * 0.7)
        if rng.random() < 0.15:  # a myocardial bridge
            dip = np.exp(-(((arc_lengths(points) - rng.uniform(40, 65)) / rng.uniform(7, 13)) ** 2))
            inward = -self._body.fields.outward("LV wall", points[[int(dip.argmax())]])
            points = spline_through(points + dip[:, None] * inward * (2.5 + self._fat_mm), SAMPLE_MM)
        radius = rng.uniform(1.6, 2.1)
        lad = self._add(Segment.P_LAD, points, [radius, 0.8 * radius, 0.62 * radius, 0.95, 0.55], enhancement)
        origins = []
        if self._traits.side_branches:
            first = rng.uniform(12, 34)
            plans = [
                (first, rng.uniform(0.55, 0.85), rng.uniform(128, 142), rng.uniform(0.8, 1.45)),
                (first + rng.uniform(14, 28), rng.uniform(0.75, 0.92), rng.uniform(108, 120), rng.uniform(0.7, 1.15)),
                (first + rng.uniform(42, 55), 0.94, rng.uniform(100, 112), rng.uniform(0.55, 0.75)),
            ]
            origins = self._series([Segment.D1, Segment.D2], lad, plans[: rng.choice([1, 2, 3], p=(0.2, 0.55, 0.25))])
            origins += self._septals(lad)
        middle = min(origins, default=lad.index_at(30))
        lad.segments[middle:] = Segment.M_LAD
        lad.segments[(middle + lad.index_near(self._body.pose.to_patient(apex))) // 2 :] = Segment.D_LAD

    def _septals(self, lad: Vessel) -> list[int]:
        """Returns the origins of the large ones."""
        large = []
        for along_mm in self._rng.uniform(20, 75, self._rng.integers(0, 4)):
            index = lad.index_at(along_mm)
            level, angle = self._heart.lv_coordinates(self._body.pose.standard(lad.points[[index]])[0])
            turn = np.array([18, 38, 58]) * self._rng.uniform(0.6, 1.2)
            course = self._body.pose.to_patient(self._heart.on_lv(level + turn / 5, angle - turn, -4))
            points = spline_through(np.vstack([lad.points[index], course]), SAMPLE_MM)
            added = self._branch(Segment.OTHER, lad, index, points, self._rng.uniform(0.45, 0.8))
            if added and self.vessels[-1].radii[0] > LARGE_SEPTAL_RADIUS_MM:
                large.append(index)
        return large

    def _circumflex(self, start: Point, enhancement: float) -> None:
        rng, heart = self._rng, self._heart
        end = {Dominance.RIGHT: rng.uniform(195, 235), Dominance.BALANCED: 255, Dominance.LEFT: 288}[self.dominance]
        angles = np.linspace(135, end, 6)
        course = heart.on_lv(rng.uniform(-3, 2) + rng.normal(0, 1, 6), angles, 3)
        points = self._body.route(start, course, 0.9 + 0.6 * self._fat_mm, 0.15, 0.5 * self._wander_mm)
        radius = rng.uniform(1.35, 1.85) if self.dominance is Dominance.RIGHT else rng.uniform(1.75, 2.1)
        tip = {Dominance.RIGHT: 0.55, Dominance.BALANCED: 1.1, Dominance.LEFT: 1.25}[self.dominance]
        cx = self._add(Segment.P_CX, points, [radius, 0.88 * radius, 0.35 * radius + 0.55 * tip, tip], enhancement)
        length, last = arc_lengths(points)[-1], len(points) - 1
        origins = []
        if self._traits.side_branches:
            first = rng.uniform(13, min(32, 0.5 * length))
            plans = [
                (first, rng.uniform(0.55, 0.85), rng.uniform(172, 188), rng.uniform(0.9, 1.45)),
                (first + rng.uniform(13, 22), rng.uniform(0.5, 0.8), rng.uniform(202, 218), rng.uniform(0.75, 1.3)),
            ]
            plans = [plan for plan in plans[: rng.choice([1, 2], p=(0.3, 0.7))] if plan[0] < length - 12]
            origins = self._series([Segment.OM1, Segment.OM2], cx, plans)
            if rng.random() < 0.35:
                self._twig(cx, cx.index_at(rng.uniform(6, 25)), -heart.long_axis - 0.5 * heart.septal)
        cx.segments[min(origins, default=cx.index_at(25)) :] = Segment.LCX
        if self.dominance is Dominance.LEFT:
            self._descending(Segment.L_PDA, cx, last)
            last = cx.index_near(self._body.pose.to_patient(heart.on_lv(0, 248)))
        if self.dominance is not Dominance.RIGHT:
            self._over_lv(
                Segment.L_PLB, cx, last, rng.uniform(0.45, 0.65), rng.uniform(250, 260), rng.uniform(0.9, 1.2)
            )

    def _descending(self, segment: Segment, parent: Vessel, index: int) -> None:
        levels, angles = np.array(self.inferior_groove)[:, : self._rng.integers(4, 7)]
        points = self._body.route(
            parent.points[index], self._heart.on_lv(levels, angles), 1.4, 0, 0.6 * self._wander_mm
        )
        self._branch(segment, parent, index, points, self._rng.uniform(0.95, 1.35))

    def _twig(self, parent: Vessel, index: int, direction: Point, length_mm: float = 25, radius: float = 0.6) -> None:
        """An unnamed branch over an atrium or the RV."""
        start = parent.points[index]
        course = self._body.pose.standard(start[None]) + np.outer([0.35, 0.7, 1], direction) * length_mm
        points = self._body.route(start, course, radius + 0.5, 0, self._wander_mm, free_mm=3)
        self._branch(Segment.OTHER, parent, index, points, radius * self._rng.uniform(0.8, 1.25))

    def _right_tree(self) -> None:
        rng, heart, body, ring = self._rng, self._heart, self._body, self._heart.tricuspid
        ostium, outside = body.on_aorta(rng.uniform(13, 19), rng.normal(-8, 9), rng.uniform(0, 5))
        dominant = self.dominance is not Dominance.LEFT
        depth = rng.uniform(4, 11)
        angles = np.array([38, 70, 100, 130, 160, 190][: 6 if dominant else 4])
        course = [outside, *ring.at(angles, depth + np.array([5, 2, 1, 0, -3, -5])[: len(angles)])]
        if dominant:
            course.append(heart.on_lv(3, self.inferior_groove[1][0] + 6, 4))
        points = body.route(ostium, course, 1.2 + 0.5 * self._fat_mm, 1, 0.7 * self._wander_mm)
        radius = rng.uniform(1.6, 2.2) if dominant else rng.uniform(0.95, 1.45)
        profile = np.array([1.05, 0.95, 0.88, 0.8, 0.7] if dominant else [1.05, 0.9, 0.75, 0.5]) * radius
        rca = self._add(Segment.P_RCA, points, profile)
        margin, last = rca.index_near(body.pose.to_patient(ring.at([130], depth)[0])), len(points) - 1
        rca.segments[margin // 2 :] = Segment.M_RCA
        if dominant:
            rca.segments[margin:] = Segment.D_RCA
            self._descending(Segment.R_PDA, rca, last)
        if self.dominance is Dominance.RIGHT:
            end = rng.uniform(240, 262)
            onward = heart.on_lv([-2, 1, 14, heart.lv_length * rng.uniform(0.35, 0.6)], [280, end + 8, end, end - 4])
            points = body.route(rca.points[last], onward, 1.5, 0, 0.7 * self._wander_mm)
            self._branch(Segment.R_PLB, rca, last, points, rng.uniform(0.95, 1.4))
        if self._traits.side_branches:
            twigs = (
                (0.08, ring.axis + 0.6 * ring.up, 24, 0.6),  # conus
                (0.2, -ring.axis + 0.5 * ring.up, 26, 0.55),  # sinus node
                (0.5, ring.axis, 36, 0.7),
                (0.9, ring.axis - 0.2 * ring.up, 48, 0.8),  # acute marginal
            )
            for share, direction, length_mm, twig_radius in twigs:
                if rng.random() < 0.55:
                    index = int(margin * share * rng.uniform(0.85, 1.08))
                    self._twig(rca, index, direction, length_mm * rng.uniform(0.7, 1.2), twig_radius)

    def _graft(self, graft: Graft) -> None:
        body, ring = self._body, self._heart.tricuspid
        target = self.named("RCA" if graft is Graft.VEIN else "LAD")
        landing = target.points[int(len(target.points) * (0.85 if graft is Graft.VEIN else 0.55))]
        if graft is Graft.VEIN:
            start, outside = body.on_aorta(self._rng.uniform(38, 46), -10)
            course = np.array([outside, *(ring.at([35, 80, 125], [36, 26, 22]) - 6 * ring.axis)])
        else:
            start = np.array([body.chest.midline + 28, body.chest.front + 22, 85])
            course = body.pose.standard(np.linspace(start, landing, 5)[1:4] + np.array([10, -4, 4]))
        points = body.route(start, np.vstack([course, body.pose.standard(landing[None])]), 3, hug_from=1)
        points += np.linspace(0, 1, len(points))[:, None] ** 6 * (landing - points[-1])
        self._add(Segment.OTHER, points, [1.9, 1.8] if graft is Graft.VEIN else [1.3, 1.1]).name = "graft"
