"""Voxel grids in the patient's LPS frame, in millimetres."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Point = NDArray[np.float64]  # (3,): left, posterior, superior
Points = NDArray[np.float64]  # (n, 3)
Indices = NDArray[np.intp]  # (n, 3): slice, row, column
Voxels = NDArray[Any]  # (slices, rows, columns)
Shape = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Grid:
    """Where voxels lie: `affine` takes (slice, row, column, 1) to the voxel's centre in the patient."""

    shape: Shape
    affine: Floats

    @classmethod
    def axial(cls, shape: Shape, spacing: ArrayLike, origin: ArrayLike) -> Self:
        """Slices run to the head, rows to the back, columns to the left. `spacing` is in that order."""
        affine = np.eye(4)
        affine[:3, :3] = np.eye(3)[::-1] * np.asarray(spacing)
        affine[:3, 3] = origin
        return cls(shape, affine)

    @classmethod
    def around(cls, points: Points, spacing_mm: float, margin_mm: float = 0, multiple: int = 1) -> Self:
        """The axial grid centred on the points' box that holds them, each side a multiple of `multiple`."""
        low, high = points.min(axis=0) - margin_mm, points.max(axis=0) + margin_mm
        counts = np.ceil(((high - low) / spacing_mm + 1) / multiple - 1e-6).astype(int) * multiple
        columns, rows, slices = counts.tolist()
        return cls.axial((slices, rows, columns), spacing_mm, (low + high - (counts - 1) * spacing_mm) / 2)

    @property
    def spacing(self) -> Floats:
        """Millimetres between slices, rows and columns."""
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def corners(self) -> Points:
        """The centres of the eight corner voxels."""
        return self.to_patient(list(product(*((0, count - 1) for count in self.shape))))

    def to_patient(self, indices: ArrayLike) -> Points:
        return np.asarray(np.asarray(indices) @ self.affine[:3, :3].T + self.affine[:3, 3])

    def to_index(self, points: ArrayLike) -> Floats:
        """Fractional (slice, row, column) of each point."""
        return np.asarray((np.asarray(points) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T)

    def contains(self, points: ArrayLike) -> NDArray[np.bool_]:
        indices = self.to_index(points)
        return np.asarray(((indices > -0.5) & (indices < np.array(self.shape) - 0.5)).all(axis=-1))

    def part(self, start: ArrayLike, shape: Shape) -> Self:
        """The same lattice from another first voxel."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_patient(start)
        return type(self)(shape, affine)


@dataclass(frozen=True, eq=False)
class Volume:
    """An image or a label map. A CT is int16, in HU."""

    voxels: Voxels
    grid: Grid

    def at(self, points: ArrayLike, outside: float = 0) -> NDArray[Any]:
        """The value of the voxel nearest to each point."""
        indices = np.clip(np.rint(self.grid.to_index(points)).astype(np.intp), 0, np.array(self.grid.shape) - 1)
        return np.where(self.grid.contains(points), self.voxels[tuple(np.moveaxis(indices, -1, 0))], outside)


@dataclass(frozen=True, eq=False)
class SparseVolume:
    """The few voxels of a grid that are not zero. Arteries fill a thousandth of a scan."""

    indices: Indices
    values: NDArray[Any]
    grid: Grid

    @classmethod
    def from_volume(cls, volume: Volume) -> Self:
        flat = np.flatnonzero(volume.voxels)
        indices = np.unravel_index(flat, volume.grid.shape)
        return cls(np.stack(indices, axis=1), volume.voxels[indices], volume.grid)

    @property
    def points(self) -> Points:
        return self.grid.to_patient(self.indices)

    def dense(self) -> Volume:
        voxels = np.zeros(self.grid.shape, self.values.dtype)
        voxels[tuple(self.indices.T)] = self.values
        return Volume(voxels, self.grid)
