"""What is too coarse to analyse, or too large to decode."""

from math import prod

from coronode.core.geometry import Shape

MAX_SLICE_SPACING_MM = 1.5
MAX_GAP_IN_HEART_MM = 2.0
ROUNDING_MM = 0.02  # Positions are written with as few as two decimals.

MAX_IMAGE_SIDE = 2048
MAX_VOXELS = 1024**3  # 2 GiB as HU; the largest cardiac series are about 1024 x 1024 x 800.
MAX_HEADER_BYTES = 256 * 1024**2
MAX_FRAMES = 50_000  # in one object


def spacing_problem(spacing_mm: float) -> str | None:
    if spacing_mm <= MAX_SLICE_SPACING_MM + ROUNDING_MM:
        return None
    return f"its slices are {spacing_mm:.3g} mm apart, and coronary arteries need {MAX_SLICE_SPACING_MM} mm or less"


def size_problem(shape: Shape) -> str | None:
    if prod(shape) <= MAX_VOXELS:
        return None
    return f"its {' x '.join(map(str, shape[::-1]))} voxels are over the limit of {MAX_VOXELS:,}"
