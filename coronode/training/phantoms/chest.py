"""What lies around the heart: chest wall, bones, lungs, diaphragm and the descending aorta."""

import numpy as np
import torch
from torch import Tensor

from coronode.core.geometry import Points
from coronode.training.phantoms import shapes
from coronode.training.phantoms.shapes import tube, union, without


class Chest:
    """In the patient's frame, fitted round a heart that is already posed."""

    def __init__(self, rng: np.random.Generator, heart_box: Points, arch: Points, arch_radius: float) -> None:
        self._rng = rng
        self._arch, self._arch_radius = arch, arch_radius
        (_, front, _), (left, back, _) = heart_box
        self.midline = rng.normal(-8, 8)
        self.front = front - rng.uniform(-3, 14)
        self.spine_radius = rng.uniform(14, 19)
        self.spine = np.array([self.midline + rng.normal(0, 5), back + rng.uniform(3, 22) + self.spine_radius, 0])
        self.half_width = max(rng.uniform(110, 145), left - self.midline + 14)

    def solids(self, at: Tensor, heart: dict[str, Tensor]) -> dict[str, Tensor]:
        rng = self._rng
        x, y, z = at[0] - self.midline, at[1], at[2]
        front = self.front + rng.uniform(0.05, 0.3) * (z + 25).clamp(min=0)
        half_depth = (self.spine[1] + rng.uniform(35, 55) - front) / 2
        power = rng.uniform(2.2, 3.2)
        level = ((x / self.half_width).abs() ** power + ((y - front) / half_depth - 1).abs() ** power) ** (1 / power)
        cage = union((level - 1) * half_depth * 1.1, heart["pericardium"] + rng.uniform(-3, 2), blend_mm=12)

        spine_axis = np.array([rng.normal(0, 0.04), rng.normal(0.05, 0.08), 1])
        spine = shapes.distance_to_axis(at, self.spine, spine_axis) - self.spine_radius
        canal = shapes.distance_to_axis(at, self.spine + np.array([0, self.spine_radius + 9, 0]), spine_axis)
        beside = self.spine + np.array([rng.uniform(16, 30), rng.uniform(-20, 0), 0])
        descending = [*self._arch, beside + np.array([4, 6, 50]), beside, beside + np.array([-12, -10, -170])]
        radius = self._arch_radius * rng.uniform(0.65, 0.85)
        aorta = tube(at, descending, [self._arch_radius, 0.9 * self._arch_radius, *[radius] * 4])
        aorta = without(aorta, heart["LA"] - 2, heart["LV wall"] - 4, heart["pulmonary veins"] - 1, spine - 1)
        gullet = shapes.distance_to_axis(at, self.spine + np.array([rng.uniform(0, 12), -24, 0]), spine_axis) - 6

        abdomen = self._abdomen(at, heart)
        midline = x.abs() - rng.uniform(0, 14) - (z - 40).clamp(0, 22)
        mediastinum = union(heart["pericardium"] - rng.uniform(0, 3), midline, aorta - 2, spine - 2, blend_mm=14)
        vessels = union(heart["cavae"] - 1, heart["PA branches"] - 1)
        pitch = rng.uniform(24, 32)
        ribs = self._every(z - rng.uniform(0.2, 0.6) * (y - self.front).clamp(min=15), pitch) - rng.uniform(4.5, 7)
        ribs = without((cage - 7).abs() - rng.uniform(3.5, 5), -ribs)
        cartilage = torch.maximum(x.abs() - rng.uniform(45, 80), y - self.front - 70)
        sternum = without((cage - 8).abs() - rng.uniform(4.5, 6.5), rng.uniform(11, 18) - x.abs(), self.front + 60 - y)
        vertebrae = without(union(spine, (canal - 12).abs() - 4), self._every(z, pitch * 0.85) - 2, blend_mm=2)
        muscle_mm = rng.uniform(12, 28)
        return {
            "cage": cage,
            "skin": cage - muscle_mm - rng.uniform(5, 30),
            "muscle": union((cage - muscle_mm / 2 - 1.5).abs() - muscle_mm / 2, spine, gullet),
            "lung": without(cage, mediastinum, abdomen, vessels, canal - 22),
            "liver": without(
                without(abdomen + rng.triangular(-1, 0, 3), -cage, spine - 8), rng.uniform(30, 130) - x, blend_mm=25
            ),
            "abdomen": without(abdomen + 4, -cage - 4, spine - 8),
            "cartilage": without(ribs, -cartilage),
            "bone": union(without(ribs, cartilage), without(sternum, z + rng.uniform(45, 90)), vertebrae),
            "descending aorta": aorta,
        }

    def _abdomen(self, at: Tensor, heart: dict[str, Tensor]) -> Tensor:
        rng = self._rng
        floor = float(at[2][heart["LV wall"] < 0].min())
        right = shapes.ellipsoid(at, (self.midline - 62, 15, floor - 75 + rng.uniform(-12, 38)), (72, 95, 80))
        left = shapes.ellipsoid(at, (self.midline + 65, 25, floor - 80 + rng.uniform(-20, 14)), (75, 90, 80))
        centre = torch.maximum(heart["floor"], shapes.distance_to_axis(at, (10, -20, 0), (0, 0, 1)) - 55)
        return without(union(right, left, centre, at[2] - floor + 70, blend_mm=25), heart["pericardium"])

    def _every(self, along: Tensor, pitch_mm: float) -> Tensor:
        """The distance to the nearest of evenly spaced planes."""
        return ((along + self._rng.uniform(0, pitch_mm)) % pitch_mm - pitch_mm / 2).abs()
