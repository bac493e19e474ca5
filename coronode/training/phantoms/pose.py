"""How one patient's heart departs from the standard one: turned, stretched and bent."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from torch import Tensor

from coronode.core.curves import unit
from coronode.core.geometry import Floats, Points
from coronode.training.phantoms.shapes import tensor

WAVES = 9


@dataclass(frozen=True, eq=False)
class Pose:
    matrix: Floats  # patient to standard heart
    wave_numbers: Floats
    wave_phases: Floats
    wave_amplitudes: Floats

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        turn = Rotation.from_euler("xyz", rng.normal(0, (7, 8, 11)).clip(-25, 25), degrees=True).as_matrix()
        size = rng.uniform(0.86, 1.14) * rng.uniform(0.93, 1.07, 3)
        wavelengths = rng.uniform(55, 170, (WAVES, 1))
        return cls(
            turn / size[:, None],
            unit(rng.normal(size=(WAVES, 3))) * 2 * np.pi / wavelengths,
            rng.uniform(0, 2 * np.pi, (WAVES, 1)),
            (rng.normal(size=(WAVES, 3)) * wavelengths * 0.0075).T,
        )

    def to_standard(self, points: Tensor) -> Tensor:
        waves = torch.addmm(tensor(self.wave_phases), tensor(self.wave_numbers), points).sin_()
        return torch.addmm(tensor(self.matrix) @ points, tensor(self.wave_amplitudes), waves)

    def standard(self, points: Points) -> Points:
        return np.asarray(self.to_standard(tensor(points.T)).T.cpu().numpy(), float)

    def to_patient(self, standard: ArrayLike) -> Points:
        wanted = np.asarray(standard, float).reshape(-1, 3)
        inverse = np.linalg.inv(self.matrix).T
        points = wanted @ inverse
        for _ in range(6):
            points += (wanted - self.standard(points)) @ inverse
        return np.asarray(points.reshape(np.shape(standard)))
