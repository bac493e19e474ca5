"""The lumen's voxels in their colours, over the shaded outline of the heart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor
from scipy import ndimage

from coronode.core.geometry import Floats, Points, SparseVolume, Volume
from coronode.core.segments import SEGMENTS, Structure
from coronode.pictures.views import Camera

HEART_STEP_MM = 2.0
HEART_GREY = 56
OUTLINE_GREY = 120
FAR = -1e4  # the depth of nothing

_PALETTE = np.array([(0, 0, 0), *(ImageColor.getrgb(entry.colour) for entry in SEGMENTS.values())], np.float32)


def heart_surface(heart: Volume | None) -> Points:
    """Points on the chambers and the aorta. The pulmonary trunk would hide the left main."""
    if heart is None:
        return np.empty((0, 3))
    steps = np.maximum(HEART_STEP_MM // heart.grid.spacing, 1).astype(int)
    labels = heart.voxels[:: steps[0], :: steps[1], :: steps[2]]
    solid = (labels > 0) & (labels != Structure.PULMONARY_ARTERY)
    return heart.grid.to_patient(np.argwhere(solid & ~ndimage.binary_erosion(solid)) * steps)


def render(labels: SparseVolume, surface: Points, camera: Camera) -> tuple[Image.Image, NDArray[np.bool_]]:
    """The picture, and where it shows an artery."""
    segment = _nearest_segments(labels, camera)
    is_artery = segment > 0
    # A blurred mask is highest along each vessel's middle, which shades it as a tube and keeps its true colour there.
    light = 0.3 + 0.7 * ndimage.uniform_filter(is_artery.astype(np.float32), 3)
    pixels = np.repeat(_heart(surface, camera)[..., None], 3, axis=2)
    pixels[is_artery] = _PALETTE[segment[is_artery]] * light[is_artery, None]
    return Image.fromarray(np.rint(pixels).astype(np.uint8)), is_artery


def _nearest_segments(labels: SparseVolume, camera: Camera) -> NDArray[np.int32]:
    """The segment of the voxel nearest to the viewer in each pixel. The heart hides none."""
    projected = camera.project(labels.points)
    # One whole number holds both, so that a maximum picks the nearest voxel and its label.
    keys = np.rint(projected[:, 2] - FAR) * len(_PALETTE) + labels.values
    footprint = np.abs(camera.view.axes[1::-1] @ labels.grid.affine[:3, :3]).max(axis=1) * camera.pixels_per_mm
    nearest = ndimage.maximum_filter(_highest(projected[:, :2], keys, camera.size), np.ceil(footprint).astype(int))
    return np.asarray(np.maximum(nearest, 0).astype(np.int32) % len(_PALETTE))


def _heart(surface: Points, camera: Camera) -> NDArray[Any]:
    """The heart in grey, shaded coarsely and then enlarged."""
    size = round(camera.size / camera.pixels_per_mm / HEART_STEP_MM)
    projected = camera.project(surface)
    depth = ndimage.grey_closing(_highest(projected[:, :2] * size / camera.size, projected[:, 2], size), 3)
    is_heart = depth > FAR
    cover = ndimage.gaussian_filter(is_heart.astype(np.float32), 1)
    depth = ndimage.gaussian_filter(np.where(is_heart, depth, 0), 1) / np.maximum(cover, 1e-6)
    facing = 1 / np.sqrt(1 + np.square(np.gradient(depth, HEART_STEP_MM)).sum(axis=0))
    cover, facing = _enlarged(cover, camera.size), _enlarged(facing, camera.size)
    outline = np.clip(1.5 - np.abs(cover - 0.5) * 2.5 * camera.size / size, 0, 1) * (cover > 0.1) * (cover < 0.9)
    return np.asarray(np.maximum((cover > 0.5) * HEART_GREY * (0.35 + 0.65 * facing), outline * OUTLINE_GREY))


def _highest(positions: Floats, values: Floats, size: int) -> NDArray[np.float32]:
    image = np.full((size, size), FAR, np.float32)
    columns, rows = positions.astype(np.intp).T
    np.maximum.at(image.ravel(), rows * size + columns, values.astype(np.float32))
    return image


def _enlarged(image: NDArray[Any], size: int) -> NDArray[Any]:
    return np.asarray(Image.fromarray(image.astype(np.float32)).resize((size, size), Image.Resampling.BICUBIC))
