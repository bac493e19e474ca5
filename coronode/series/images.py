"""NIfTI and NRRD files, in whatever axis order they are stored."""

import gzip
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from coronode.core.geometry import Grid, Volume, Voxels
from coronode.core.refusal import Refusal
from coronode.series.limits import size_problem

READERS = {".nii": "NiftiImageIO", ".nii.gz": "NiftiImageIO", ".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO"}
NIFTI_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
NIFTI_HEADER_BYTES = 348
CHUNK_BYTES = 1024**2
MAX_AXIS_ERROR = 1e-3
DAMAGED = "it is damaged, cut short, or not what its name says"
SHEARED = "its axes are not at right angles, as after a gantry tilt, so give the DICOM series instead"

sitk.ProcessObject.SetGlobalWarningDisplay(False)


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(tuple(READERS)) and not path.is_dir()


def read_volume(path: Path) -> Volume:
    """The values and the axis order are the file's own."""
    if not is_volume_file(path):
        raise _unreadable(path, f"its name must end in one of {', '.join(READERS)}")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(next(io for suffix, io in READERS.items() if path.name.lower().endswith(suffix)))
    try:
        path.open("rb").close()
        reader.ReadImageInformation()
        grid = _checked_grid(reader, path)
        is_nifti = reader.HasMetaDataKey("vox_offset")
        voxels = _nifti_voxels(reader, path) if is_nifti else sitk.GetArrayFromImage(reader.Execute())
    except PermissionError as error:
        raise _unreadable(path, "this user may not open it") from error
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise _unreadable(path, SHEARED if "orthonormal" in str(error) else DAMAGED) from error
    return Volume(voxels.reshape(grid.shape), grid)


def write_nifti(volume: Volume, path: Path) -> None:
    try:
        sitk.WriteImage(_to_image(volume), str(path))
    except RuntimeError as error:
        raise OSError(f"{path.name} cannot be written.") from error


def resample_labels(labels: Volume, grid: Grid) -> Volume:
    """The nearest label at each voxel of the grid, and 0 outside."""
    origin, spacing, direction = _placement(grid)
    image = sitk.Resample(
        _to_image(labels), grid.shape[::-1], sitk.Transform(), sitk.sitkNearestNeighbor, origin, spacing, direction
    )
    return Volume(sitk.GetArrayFromImage(image), grid)


def _checked_grid(reader: Any, path: Path) -> Grid:
    size, dimension = reader.GetSize(), reader.GetDimension()
    if dimension < 3 or min(size[:3]) < 2:
        raise _unreadable(path, "it holds a single slice, not a volume")
    if (count := int(np.prod(size[3:])) * reader.GetNumberOfComponents()) > 1:
        raise _unreadable(path, f"it holds {count} values for each voxel, so save one phase or layer by itself")
    if too_large := size_problem(shape := (size[2], size[1], size[0])):
        raise _unreadable(path, too_large)
    header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    if "NRRD_space" not in header and header.get("qform_code", "0") == header.get("sform_code", "0") == "0":
        raise _unreadable(path, "it does not say how it lies in the patient, so left and right are unknown")
    direction = np.reshape(reader.GetDirection(), (dimension, dimension))[:3, :3]
    # Given a sheared sform, ITK takes the qform without a word.
    has_sform = header.get("sform_code", "0") != "0"
    if _is_sheared(np.loadtxt([header[f"srow_{axis}"] for axis in "xyz"])[:, :3] if has_sform else direction):
        raise _unreadable(path, SHEARED)
    affine = np.eye(4)
    affine[:3, :3] = (direction * reader.GetSpacing()[:3])[:, ::-1]
    affine[:3, 3] = reader.GetOrigin()[:3]
    return Grid(shape, affine)


def _is_sheared(columns: Voxels) -> bool:
    products = columns.T @ columns
    lengths = np.sqrt(products.diagonal())
    return bool((abs(np.triu(products, 1)) > MAX_AXIS_ERROR * np.outer(lengths, lengths)).any())


def _nifti_voxels(reader: Any, path: Path) -> Voxels:
    """ITK would fill the rest of a truncated file with zeros, and report nothing."""
    code, offset, slope, intercept = (
        float(reader.GetMetaData(key)) for key in ("datatype", "vox_offset", "scl_slope", "scl_inter")
    )
    if int(code) not in NIFTI_TYPES:
        raise _unreadable(path, "its voxels are not plain numbers")
    voxels = np.empty(np.prod(reader.GetSize()), NIFTI_TYPES[int(code)])
    with path.open("rb") as file, gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file as stream:
        is_swapped = np.frombuffer(stream.read(4).ljust(4), np.int32)[0] != NIFTI_HEADER_BYTES
        stream.seek(max(int(offset), NIFTI_HEADER_BYTES + 4))
        buffer = voxels.data.cast("B")
        if sum(stream.readinto(buffer[at : at + CHUNK_BYTES]) for at in range(0, len(buffer), CHUNK_BYTES)) < len(
            buffer
        ):
            raise EOFError
        stream.read(1)  # gzip checks its sum on reaching the end.
    if is_swapped:
        voxels.byteswap(inplace=True)
    if slope != 0 and np.isfinite(slope) and (slope, intercept) != (1, 0):
        voxels = voxels.astype(np.float32, copy=False)
        voxels *= slope
        voxels += intercept
    return voxels


def _to_image(volume: Volume) -> Any:
    image = sitk.GetImageFromArray(volume.voxels)
    origin, spacing, direction = _placement(volume.grid)
    image.SetOrigin(origin)
    image.SetSpacing(spacing)
    image.SetDirection(direction)
    return image


def _placement(grid: Grid) -> tuple[list[float], list[float], list[float]]:
    """ITK counts columns first."""
    direction = (grid.affine[:3, :3] / grid.spacing)[:, ::-1]
    return grid.affine[:3, 3].tolist(), grid.spacing[::-1].tolist(), direction.ravel().tolist()


def _unreadable(path: Path, why: str) -> Refusal:
    return Refusal(f"The file {path.name} cannot be read: {why}.")
