"""Label maps, laid on the source slices."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from coronode.core.geometry import Floats, SparseVolume, Volume
from coronode.series.scan import Slice

Pixels = NDArray[np.int32]  # row * columns + column


class SegFrame(NamedTuple):
    """Where one label lies on one source slice."""

    label: int
    slice_index: int
    pixels: Pixels


def sparse_frames(labels: SparseVolume, slices: Sequence[Slice]) -> list[SegFrame]:
    """For labels on the scan's own grid, from which each source slice differs by a shift at most.

    Each pixel takes the label of the nearest voxel, and nothing the size of an image is made.
    """
    order = np.argsort(labels.indices[:, 0], kind="stable")
    indices, values = labels.indices[order], labels.values[order]
    corners = np.rint(labels.grid.to_index([source.position for source in slices])).astype(np.intp)
    size = image_size(slices[0])
    frames: list[SegFrame] = []
    for slice_index, corner in enumerate(corners):
        in_plane = slice(*np.searchsorted(indices[:, 0], [corner[0], corner[0] + 1]))
        pixels = indices[in_plane, 1:] - corner[1:]
        inside = ((pixels >= 0) & (pixels < size)).all(axis=1)
        frames += _by_label(slice_index, pixels[inside] @ [size[1], 1], values[in_plane][inside])
    return frames


def dense_frames(labels: Volume, slices: Sequence[Slice]) -> list[SegFrame]:
    """For labels on any grid."""
    to_index = np.linalg.inv(labels.grid.affine)
    frames: list[SegFrame] = []
    for slice_index, source in enumerate(slices):
        plane = ndimage.affine_transform(
            labels.voxels,
            to_index @ _affine(source),
            output_shape=(1, *image_size(source)),
            order=0,
            mode="grid-constant",
        ).ravel()
        pixels = np.flatnonzero(plane)
        frames += _by_label(slice_index, pixels, plane[pixels])
    return frames


def locate(point: Floats, slices: Sequence[Slice]) -> tuple[Slice, float, float]:
    """The slice nearest to a point, and the point's fractional row and column there."""
    normal = _affine(slices[0])[:3, 0]
    nearest = min(slices, key=lambda source: abs((point - source.position) @ normal))
    _, row, column, _ = np.linalg.solve(_affine(nearest), [*point, 1]).tolist()
    return nearest, row, column


def image_size(source: Slice) -> tuple[int, int]:
    return source.header.Rows, source.header.Columns


def _affine(source: Slice) -> Floats:
    """Takes (millimetres off the slice, row, column, 1) to the patient."""
    along_row, down_column = source.orientation.reshape(2, 3)
    row_mm, column_mm = source.pixel_spacing
    affine = np.eye(4)
    affine[:3] = np.column_stack(
        [np.cross(along_row, down_column), down_column * row_mm, along_row * column_mm, source.position]
    )
    return affine


def _by_label(slice_index: int, pixels: NDArray[np.intp], values: NDArray[np.uint8]) -> Iterator[SegFrame]:
    for label in np.flatnonzero(np.bincount(values)).tolist():
        yield SegFrame(label, slice_index, pixels[values == label].astype(np.int32))
