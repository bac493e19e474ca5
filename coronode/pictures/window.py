"""How Hounsfield units become greys."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coronode.core.analysis import Centerline
from coronode.core.geometry import Volume

BOTTOM_HU, MIN_TOP_HU = -200, 600
BLOOD_PERCENTILE = 90  # of the centerlines' HU: thin vessels look dimmer than their blood
TOP_PER_BLOOD = 1.8  # so that calcium is still brighter than the lumen


class DisplayWindow(NamedTuple):
    width_hu: int
    level_hu: int

    @classmethod
    def for_arteries(cls, centerlines: tuple[Centerline, ...], ct: Volume) -> Self:
        """One window for all vessels of a study, set by their enhancement."""
        blood_hu = np.percentile(ct.at(np.concatenate([line.points for line in centerlines])), BLOOD_PERCENTILE)
        top_hu = max(MIN_TOP_HU, round(TOP_PER_BLOOD * blood_hu / 100) * 100)
        return cls(top_hu - BOTTOM_HU, (top_hu + BOTTOM_HU) // 2)

    def image(self, hu: NDArray[Any], size: tuple[int, int]) -> Image.Image:
        grey = np.clip((hu - self.level_hu) * (255 / self.width_hu) + 127.5, 0, 255).astype(np.uint8)
        return Image.fromarray(grey).resize(size, Image.Resampling.BICUBIC)

    def __str__(self) -> str:
        return f"Window {self.width_hu} HU, level {self.level_hu} HU."
