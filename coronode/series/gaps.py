"""Missing slices matter only where the heart is, which is known once it has been analysed."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from coronode.core.analysis import Analysis, Concern, QualityNote
from coronode.core.geometry import SparseVolume, Volume
from coronode.core.refusal import Refusal
from coronode.core.segments import Structure
from coronode.series.limits import MAX_GAP_IN_HEART_MM, ROUNDING_MM
from coronode.series.stack import Stack

GREAT_VESSELS = (Structure.AORTA, Structure.PULMONARY_ARTERY)


def check_gaps(stack: Stack, analysis: Analysis) -> tuple[QualityNote, ...]:
    """Refuses a wide gap within the heart, and notes a narrow one."""
    gaps = sorted({*stack.holes, *np.flatnonzero(stack.steps_mm > MAX_GAP_IN_HEART_MM).tolist()})
    if not gaps:
        return ()
    low_mm, high_mm = _heart_range_mm(stack, analysis)
    depths_mm = stack.offsets_mm[:, 0]
    widths_mm = [stack.steps_mm[gap] for gap in gaps if depths_mm[gap] < high_mm and depths_mm[gap + 1] > low_mm]
    if not widths_mm:
        return ()
    if (widest_mm := max(widths_mm)) > MAX_GAP_IN_HEART_MM + ROUNDING_MM:
        raise Refusal(
            f"Slices are missing: there is a gap of {widest_mm:.3g} mm within the heart, "
            f"and the limit is {MAX_GAP_IN_HEART_MM:g} mm."
        )
    text = (
        f"Slices within the heart are missing or unevenly spaced; gaps of up to {widest_mm:.3g} mm were interpolated."
    )
    return (QualityNote(Concern.IRREGULAR_SLICES, text),)


@contextmanager
def mentioning_gap(stack: Stack) -> Iterator[None]:
    """A wide gap may be why no heart is found."""
    try:
        yield
    except Refusal as refusal:
        if (widest_mm := stack.steps_mm.max()) <= MAX_GAP_IN_HEART_MM + ROUNDING_MM:
            raise
        cause = str(refusal).removesuffix(".")
        raise Refusal(f"{cause}; slices are missing too, leaving a gap of {widest_mm:.3g} mm.") from refusal


def _heart_range_mm(stack: Stack, analysis: Analysis) -> tuple[float, float]:
    """Along the stack's normal. The great vessels run on above the heart, so the arteries mark its top."""
    points = [line.points for line in analysis.arteries.centerlines]
    if (heart := analysis.heart) is not None:
        is_chamber = (heart.voxels > 0) & ~np.isin(heart.voxels, GREAT_VESSELS)
        points.append(SparseVolume.from_volume(Volume(is_chamber, heart.grid)).points)
    depths_mm = (np.vstack([np.empty((0, 3)), *points]) - stack.frames[0].position) @ stack.axes[0]
    return (float(depths_mm.min()), float(depths_mm.max())) if len(depths_mm) else (0, stack.length_mm)
