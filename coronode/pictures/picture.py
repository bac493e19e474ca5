"""A finished picture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]  # (rows, columns, 3): red, green, blue


@dataclass(frozen=True, eq=False)
class Picture:
    name: str  # fit for a file: "preview", "summary", "LAD"
    pixels: Pixels

    def save(self, path: Path) -> None:
        Image.fromarray(self.pixels).save(path, "PNG", compress_level=1)
