"""Signed distances to simple solids, in millimetres and negative inside. Points are (3, n) tensors."""

from functools import reduce
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from coronode.core.curves import unit


def tensor(values: ArrayLike) -> Tensor:
    return torch.as_tensor(np.asarray(values, np.float32))


def height(points: Tensor, origin: ArrayLike, normal: ArrayLike) -> Tensor:
    """The distance above a plane."""
    x, y, z = unit(normal).tolist()
    return points[0].mul(x).add_(points[1], alpha=y).add_(points[2], alpha=z).sub_(float(np.dot(origin, (x, y, z))))


def squared_distance(points: Tensor, centre: ArrayLike) -> Tensor:
    x, y, z = (points[axis] - float(value) for axis, value in enumerate(np.asarray(centre)))
    return x.mul_(x).addcmul_(y, y).addcmul_(z, z)


def distance_to_axis(points: Tensor, origin: ArrayLike, axis: ArrayLike) -> Tensor:
    return (squared_distance(points, origin) - height(points, origin, axis).square_()).clamp_(min=0).sqrt_()


def tube(points: Tensor, centres: ArrayLike, radii: ArrayLike) -> Tensor:
    """A chain of tapered capsules."""
    links = []
    for (start, first), (end, last) in pairwise(zip(np.asarray(centres), np.asarray(radii).tolist(), strict=True)):
        length = float(np.linalg.norm(end - start))
        along = height(points, start, end - start)
        nearest = along.clamp(0, length)
        squared = squared_distance(points, start).addcmul_(nearest, along.mul_(-2).add_(nearest))
        links.append(squared.clamp_(min=0).sqrt_().sub_(nearest, alpha=(last - first) / length).sub_(first))
    return reduce(torch.minimum, links)


def ellipsoid_of(offsets: Tensor, semi_axes: Tensor) -> Tensor:
    """Exact at the surface and close near it, which is where it matters."""
    scaled = offsets / semi_axes
    level = scaled.square().sum(0).sqrt_()
    return (level - 1) * (level + 1e-6) / ((scaled / semi_axes).square_().sum(0).sqrt_() + 1e-6 / semi_axes.amin(0))


def ellipsoid(points: Tensor, centre: ArrayLike, semi_axes: ArrayLike) -> Tensor:
    return ellipsoid_of(points - tensor(centre)[:, None], tensor(semi_axes)[:, None])


def union(*solids: Tensor, blend_mm: float = 0.01) -> Tensor:
    def pair(a: Tensor, b: Tensor) -> Tensor:
        overlap = (a - b).abs_().neg_().add_(blend_mm).clamp_(min=0)
        return torch.minimum(a, b).addcmul_(overlap, overlap, value=-0.25 / blend_mm)

    return reduce(pair, solids)


def without(solid: Tensor, *others: Tensor, blend_mm: float = 4) -> Tensor:
    """The solid, pressed flat where it meets the others."""
    return -union(-solid, *others, blend_mm=blend_mm)
