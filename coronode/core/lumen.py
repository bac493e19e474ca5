"""What the lumen network, or a given mask, says about where arteries run."""

from dataclasses import dataclass

from coronode.core.geometry import SparseVolume


@dataclass(frozen=True, eq=False)
class LumenMap:
    """Maps on one grid, float32 from 0 to 1. For a given mask the first two are the mask.

    `lumen` is the share of each voxel that open lumen fills, so it sums to an area finer than a voxel.
    `course` is the chance that an artery's axis passes within about a millimetre, open or not:
    it carries on through a tight stenosis, an occlusion or a smear, where `lumen` does not.
    `obstruction` is the chance that this axis lies in a stent or a marked stenosis, whatever `lumen` shows there.
    """

    lumen: SparseVolume
    course: SparseVolume
    obstruction: SparseVolume | None = None
