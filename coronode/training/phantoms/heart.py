"""Chambers and great vessels, in a standard pose: LPS millimetres from the aortic valve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from coronode.core.curves import across, unit
from coronode.core.geometry import Floats, Point, Points
from coronode.training.phantoms import shapes
from coronode.training.phantoms.shapes import height, tube, union, without

AORTIC_VALVE = np.zeros(3)
BASE_MM = 3  # how far the LV's wall reaches behind the mitral plane


class Ring(NamedTuple):
    """A valve's annulus. Angles run from the top over the heart's free wall."""

    centre: Point
    axis: Point
    up: Point
    out: Point
    radius: float

    def at(self, degrees: ArrayLike, beyond_mm: ArrayLike) -> Points:
        angle, reach = np.radians(degrees)[:, None], self.radius + np.reshape(beyond_mm, (-1, 1))
        return np.asarray(self.centre + reach * (np.cos(angle) * self.up + np.sin(angle) * self.out))


class Heart:
    """One heart's proportions. Angles about the LV: 0 septal, 90 anterior, 180 lateral, 270 inferior."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.systole = float(rng.uniform(0.4, 1) if rng.random() < 0.4 else rng.uniform(0, 0.25))
        self.mitral = self._near((15, 16, -14), 1.5)
        self.long_axis = unit(self._near((0.6, -0.66, -0.45), 0.07))
        self.septal = unit(across((-0.79, -0.57, -0.21), self.long_axis))
        self.anterior = np.cross(self.septal, self.long_axis)
        self.cavity_radius = rng.uniform(19.5, 29) - 8 * self.systole
        self.lv_radius = self.cavity_radius + rng.uniform(5.5, 12) + 5.5 * self.systole
        self.cavity_length = rng.uniform(76, 94) - 14 * self.systole
        self.lv_length = self.cavity_length + rng.uniform(2.5, 7) + 4 * self.systole
        self.waist = self.lv_length * rng.uniform(0.3, 0.42)
        self.base_reach = self.waist * rng.uniform(1.5, 2)

        self.apex = self.about_lv(self.lv_length + 2, 0, 5)

        self.root_axis = unit(self._near((-0.48, -0.3, 0.82), 0.08))
        self.root_size = rng.uniform(0.92, 1.28)
        self.root_turn = rng.normal(0, 10)
        self._right_shift = 0.7 * (self.lv_radius - 33) * self.septal
        axis = unit(self._near((0.68, -0.68, -0.15), 0.13))
        up = unit(across((0, 0, 1), axis))
        centre = self._near((-19, -13, -32), 3.5) + self._right_shift + 4 * self.systole * axis
        self.tricuspid = Ring(centre, axis, up, np.cross(axis, up), rng.uniform(17, 23))
        self.floor = np.array([20, -15, -29 - self.lv_radius * rng.uniform(0.85, 1.05)])
        self.floor_normal = unit(self._near((0.1, -0.14, 1), 0.05))

    def _near(self, points: ArrayLike, spread: float) -> Floats:
        return np.asarray(self._rng.normal(np.asarray(points, float), spread))

    def _tube(
        self, at: Tensor, centres: Sequence[ArrayLike], radii: ArrayLike, spread: float = 2, size: float = 1
    ) -> Tensor:
        radii = np.asarray(radii) * size * self._rng.uniform(0.9, 1.1, np.shape(radii))
        return tube(at, self._near(np.array(centres), spread), radii)

    def about_lv(self, along_mm: ArrayLike, degrees: ArrayLike, radius_mm: ArrayLike) -> Points:
        along, angle, radius = (x[..., None] for x in np.broadcast_arrays(along_mm, np.radians(degrees), radius_mm))
        outward = np.cos(angle) * self.septal + np.sin(angle) * self.anterior
        return np.asarray(self.mitral + along * self.long_axis + radius * outward)

    def on_lv(self, along_mm: ArrayLike, degrees: ArrayLike, above_mm: ArrayLike = 2) -> Points:
        offset = np.asarray(along_mm) - self.waist
        reach = np.where(offset > 0, self.lv_length - self.waist, self.base_reach)
        radius = self.lv_radius * np.sqrt(np.clip(1 - (offset / reach) ** 2, 0, 1))
        return self.about_lv(along_mm, degrees, radius + above_mm)

    def lv_coordinates(self, point: Point) -> tuple[float, float]:
        offset = point - self.mitral
        angle = np.degrees(np.arctan2(offset @ self.anterior, offset @ self.septal))
        return float(offset @ self.long_axis), float(angle % 360)

    def on_root(self, above_valve_mm: float, degrees: float, radius_mm: float) -> Point:
        """Angles about the aortic root: 0 the right sinus, 120 the left, 240 the non-coronary."""
        front = unit(across((-0.1, -1, 0), self.root_axis))
        angle = np.radians(degrees + self.root_turn)
        outward = np.cos(angle) * front + np.sin(angle) * np.cross(self.root_axis, front)
        return np.asarray(self.root_size * (above_valve_mm * self.root_axis + radius_mm * outward))

    def solids(self, at: Tensor) -> dict[str, Tensor]:
        """Every part's signed distance. Each chamber yields to the stiffer ones, so that they pack tightly."""
        solids = self._aorta(at)
        solids |= self._left_ventricle(at, solids["aorta"])
        solids |= self._pulmonary_artery(at, solids["aorta"])
        solids |= self._left_atrium(at, solids)
        solids |= self._right_heart(at, solids)
        walls = [solids[name] - 1.5 for name in ("LA", "RA", "aorta", "PA", "appendage", "cavae")]
        solids["walls"] = union(solids["LV wall"], solids["RV wall"], *walls)
        fat_mm = self._rng.uniform(2, 7)
        sac = union(solids["LV wall"], solids["RV wall"], *walls[:5], blend_mm=self._rng.uniform(12, 24)) - fat_mm
        floor = height(at, self.floor, self.floor_normal) + self._rng.triangular(-3, -1, 7)
        solids["pericardium"] = union(without(sac, floor), solids["walls"] - self._rng.uniform(-1, 2))
        solids["floor"] = floor
        return solids

    def _aorta(self, at: Tensor) -> dict[str, Tensor]:
        rng = self._rng
        sinuses = [
            shapes.squared_distance(at, self.on_root(10, angle, rng.uniform(5.5, 7.5))).sqrt() - 11 * self.root_size
            for angle in (0, 120, 240)
        ]
        radius = 14.5 * self.root_size * rng.uniform(0.9, 1.25)
        junction = self.on_root(23, 0, 0)
        middle = junction + self._near((-7, -5, 21), 2.5)
        top = middle + self._near((3, 3, 25), 2.5)
        centres = [self.on_root(4, 0, 0), junction, middle, top]
        ascending = tube(at, centres, [11 * self.root_size, 13.3 * self.root_size, radius, radius])
        valve = height(at, AORTIC_VALVE, self.root_axis)
        aorta = without(union(ascending, union(*sinuses), blend_mm=2), valve + 1, blend_mm=2)
        self.arch = np.array([top, top + np.array([12, 18, 18]), top + np.array([30, 52, 20])])
        self.arch_radius = radius
        # The closed cusps meet in three sheets, seen as dark lines.
        sectors = torch.stack([height(at, AORTIC_VALVE, self.on_root(0, angle, 1)) for angle in (0, 120, 240)])
        ranked = sectors.sort(dim=0).values
        cusps = torch.maximum((ranked[2] - ranked[1]) / 1.7 - 1.2, (valve - 7).abs() - 6)
        return {"aorta": aorta, "cusps": union(cusps, (valve - 1.5).abs() - 0.5), "valve": valve}

    def _left_ventricle(self, at: Tensor, aorta: Tensor) -> dict[str, Tensor]:
        rng = self._rng
        along = height(at, self.mitral, self.long_axis)

        def bullet(radius: float, length: float, base_reach: float, shift: Point) -> Tensor:
            radial = shapes.distance_to_axis(at, self.mitral + shift, self.long_axis)
            reach = torch.where(along > self.waist, length - self.waist, base_reach)
            semi_axes = torch.stack([reach, torch.full_like(reach, radius)])
            return shapes.ellipsoid_of(torch.stack([along - self.waist, radial]), semi_axes)

        mouth = min(rng.uniform(15, 19) / self.cavity_radius, 0.95)
        cavity = bullet(
            self.cavity_radius, self.cavity_length, self.waist / np.sqrt(1 - mouth**2), -rng.uniform(0, 2) * self.septal
        )
        outflow = tube(at, [self.on_root(-2, 0, 0), self.about_lv(26, 50, 5)], [10.5 * self.root_size, 12])
        cavity = union(without(cavity, along, blend_mm=2), outflow, blend_mm=5)
        wall = without(
            bullet(self.lv_radius, self.lv_length, self.base_reach, np.zeros(3)), along + BASE_MM, blend_mm=9
        )
        muscles = []
        for angle in self._near((150, 250), 12):
            foot = self.about_lv(0.7 * self.cavity_length, angle, 0.8 * self.cavity_radius)
            tip = self.about_lv(0.33 * self.cavity_length, angle, rng.uniform(0.5, 0.8) * self.cavity_radius)
            muscles.append(tube(at, [foot, tip], [rng.uniform(4.5, 7), rng.uniform(2.5, 5)]))
        radial = shapes.distance_to_axis(at, self.mitral, self.long_axis)
        leaflets = (along - rng.uniform(0.2, 1) * (17 - radial)).abs() - 0.9
        return {
            "LV": cavity,
            "LV wall": without(union(wall, outflow - 2, blend_mm=5), aorta, blend_mm=1),
            "papillary": union(*muscles),
            "leaflets": torch.maximum(leaflets, (radial - 14).abs() - rng.uniform(4, 14)),
            "LV depth": along / self.cavity_length,
        }

    def _pulmonary_artery(self, at: Tensor, aorta: Tensor) -> dict[str, Tensor]:
        size = self._rng.uniform(0.85, 1.2)
        self.pulmonary_valve = self._near((16, -27, 19), 3)
        bend, fork = self._near([(24, -11, 36), (20, 13, 44)], 2.5)
        self.pulmonary_axis = unit(bend - self.pulmonary_valve + np.array([0, -5, 5]))
        trunk = self._tube(at, [self.pulmonary_valve, bend, fork], (13, 13, 12.5), 0, size)
        right = self._near([(-8, 25, 42), (-34, 27, 39), (-60, 30, 30), (-74, 44, 0)], 2.5)
        left = self._near([(33, 34, 50), (48, 54, 42), (58, 66, 8)], 3)
        near = union(
            self._tube(at, [fork, *right[:3]], (10.5, 10, 10, 8), 0, size),
            self._tube(at, [fork, *left[:2]], (11, 10, 9), 0, size),
        )
        far = union(self._tube(at, [*right[2:]], (7, 4), 0, size), self._tube(at, [*left[1:]], (8, 4), 0, size))
        artery = without(union(trunk, near, blend_mm=5), aorta - 2.5)
        below_valve = torch.maximum(height(at, self.pulmonary_valve, self.pulmonary_axis), at[1])
        return {"PA": without(artery, below_valve, blend_mm=1), "PA branches": far}

    def _left_atrium(self, at: Tensor, solids: dict[str, Tensor]) -> dict[str, Tensor]:
        rng = self._rng
        size = rng.uniform(0.66, 1.1) + 0.14 * self.systole
        semi_axes = np.array([31, 17.5, 25]) * size * rng.uniform(0.88, 1.12, 3)
        centre = self._near((-3, 18 + semi_axes[1], 3), 2.5)
        funnel = tube(at, [self.about_lv(-3, 0, 0), centre], [rng.uniform(15, 19), 0.9 * semi_axes[1]])
        body = union(shapes.ellipsoid(at, centre, semi_axes), funnel, blend_mm=8)
        veins = []
        for side in (-1, 1):
            for start, end in (((0.72, 0.05, 0.5), (30, -4, 20)), ((0.66, 0.55, -0.2), (30, 16, -7))):
                mouth = centre + semi_axes * np.array(start) * (side, 1, 1)
                course = self._near(np.array(end) * (side, 1, 1), 5)
                tip = mouth + 1.9 * course + self._near((0, 0, 0), 7)
                veins.append(self._tube(at, [mouth, mouth + 0.7 * course, tip], (9, 6.3, 3), 1, rng.uniform(0.8, 1.15)))
        neck = centre + semi_axes * (0.72, -0.45, 0.4)
        tip = self._near((43, 0, 21), 4)
        appendage = self._tube(at, [neck, (35, 16, 22), tip], (9, 8.5, 4.5), 1.5, rng.uniform(0.75, 1.25))
        neighbours = (solids["aorta"] - 2.2, solids["PA"] - 2.5)
        ventricle = torch.maximum(solids["LV wall"], -solids["LV depth"] * self.cavity_length)
        outflow = torch.maximum(solids["LV"] - 1, shapes.squared_distance(at, AORTIC_VALVE).sqrt() - 19)
        return {
            "LA": without(without(body, *neighbours, outflow), ventricle, blend_mm=1),
            "appendage": without(appendage, *neighbours, solids["LV wall"] - rng.uniform(4, 8)),
            "pulmonary veins": without(union(union(*veins), body + 1, blend_mm=6), *neighbours, solids["LV wall"] - 4),
        }

    def _right_heart(self, at: Tensor, solids: dict[str, Tensor]) -> dict[str, Tensor]:
        rng, ring, shift = self._rng, self.tricuspid, self._right_shift
        size = rng.uniform(0.95, 1.35) - 0.2 * self.systole
        reach = self.lv_length * rng.uniform(0.78, 0.95)
        apex = self.on_lv(reach, rng.normal(-8, 10), 1)
        belly = self.on_lv(0.5 * reach, -6, 15 * size)
        inflow = self._tube(at, [ring.centre, belly, apex], (ring.radius / size + 4, 21, 10), 1.5, size)
        hug = [self.about_lv(t * reach, 2, self.lv_radius * r) for t, r in ((0.3, 0.62), (0.72, 0.55))]
        crescent = self._tube(at, hug, np.array([0.86, 0.68]) * self.lv_radius, 1.5)
        infundibulum = self.pulmonary_valve - 15 * self.pulmonary_axis
        outflow = self._tube(
            at, [belly + 12 * self.anterior, infundibulum, self.pulmonary_valve], (19 * size, 16, 13), 1
        )
        margin = self._tube(at, [ring.at([140], -4)[0] + 12 * ring.axis, apex], (13, 7), 2, size)
        ventricle = union(inflow, crescent, outflow, margin, blend_mm=7)

        size = rng.uniform(0.82, 1.15) + 0.14 * self.systole
        centre = self._near((-36, 2, -24), 2.5) + shift + (size - 1) * np.array([-14, 0, 0])
        body = shapes.ellipsoid(at, centre, np.array([20, 25, 29]) * size * rng.uniform(0.9, 1.1, 3))
        atrium = union(body, tube(at, [ring.centre - 3 * ring.axis, centre], [ring.radius, 17]), blend_mm=8)
        auricle = self._tube(
            at, [centre + np.array([0, -8, 12]), (-36, -13, 2), (-28, -24, 15)], (17, 13, 6), 2.5, size
        )
        superior = self._near((-35, 11, 15), 2)
        cavae = union(
            self._tube(at, [centre + np.array([2, 8, 12]), superior, (-37, 9, 60), (-30, 4, 120)], (13, 10, 9, 9), 1.5),
            self._tube(at, [centre + np.array([7, 14, -16]), (-28, 26, -70), (-26, 32, -150)], (13, 12.5, 12)),
        )

        # Outside the annulus both chambers fall back from the valve's plane and leave the groove.
        past_valve = height(at, ring.centre, ring.axis)
        outside = shapes.distance_to_axis(at, ring.centre, ring.axis) - ring.radius
        groove = (outside * rng.uniform(0.5, 1.1)).clamp(-2, rng.uniform(2.5, 8))
        floor = height(at, self.floor, self.floor_normal)
        front = -height(at, belly + (rng.uniform(15, 28) * unit((-0.15, -1, 0.15))), (-0.15, -1, 0.2))
        above_valve = torch.maximum(-height(at, self.pulmonary_valve, self.pulmonary_axis), 8 - at[2])
        root = union(solids["aorta"] - 3.5, solids["LV"] - 3)
        ventricle = without(without(ventricle, floor - 1, front, root, blend_mm=8), solids["LV wall"], blend_mm=3)
        ventricle = without(ventricle, past_valve - groove, above_valve, blend_mm=2)
        left = (solids["LA"] - 2.5, solids["pulmonary veins"] - 2, root + 1)
        atrium = union(without(atrium, -past_valve - groove, blend_mm=2), without(auricle, ventricle - 6), blend_mm=4)
        atrium = without(atrium, *left, solids["LV wall"] - 2, floor - 1)
        return {
            "RV": ventricle,
            "RV wall": ventricle - rng.uniform(0.3, 1.8),
            "RA": atrium,
            "auricle": auricle,
            "cavae": without(cavae, *left, solids["PA"] - 2),
        }
