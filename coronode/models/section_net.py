"""The reader network: it reduces each section to a vector, then reads the vectors along the vessel."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from coronode.models.blocks import Activated, Convolution, channels_first, channels_last
from coronode.models.plan import Architecture
from coronode.models.straightening import RAYS, SIDE

CHANCES = (
    "vessel",
    "aorta",
    "significant",
    "occluded",
    "calcium",
    "soft_plaque",
    "stent",
    "motion",
    "step",
    "blooming",
    "noise",
)
OUTPUT_WIDTHS = (2, RAYS, 1, 1, 2, len(CHANCES))
EXTRA_SECTIONS = 2  # beyond each end, which the convolutions use up
DILATIONS = (1, 2, 4, 8, 16, 16, 4, 1)
USUAL_DIAMETER_MM = 2.5
SMALLEST_ERROR = 0.01
# Outputs are scaled down, so that one step of training moves them by less than the error that is sought.
SHAPE_SCALE = 0.1
SIZE_SCALE = 0.2


class Outputs(NamedTuple):
    """Each is (lines, sections, ...)."""

    centres_mm: Tensor  # along the section's two axes
    shapes: Tensor  # each ray's length over the lumen's radius
    healthy_diameters_mm: Tensor
    narrowings: Tensor
    errors: Tensor  # of the diameter and of the narrowing
    logits: Tensor  # of CHANCES

    @property
    def diameters_mm(self) -> Tensor:
        return self.healthy_diameters_mm * (1 - self.narrowings)


class AlongBlock(nn.Module):
    """A residual, dilated convolution over (lines, sections, width). Absent sections pass nothing on."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm, self.gather, self.mix = nn.LayerNorm(width), nn.Linear(3 * width, width), nn.Linear(width, width)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        reach, own = self.dilation, self.norm(vectors) * present
        padded = functional.pad(own, (0, 0, reach, reach))
        neighbours = torch.cat([padded[:, : -2 * reach], own, padded[:, 2 * reach :]], dim=-1)
        return vectors + self.mix(functional.gelu(self.gather(neighbours)))  # type: ignore[no-any-return]


class SectionNet(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        (fine, middle, coarse), (width,) = architecture.encoder_widths, architecture.decoder_widths
        convolutions = (
            Convolution(4 * architecture.inputs, fine, 3, padding=(0, 1, 1)),
            Convolution(fine, middle, (1, 3, 3), stride=(1, 2, 2), padding=(0, 1, 1)),
            Convolution(middle, middle, (3, 1, 1)),
            Convolution(middle, middle, (1, 3, 3), padding=(0, 1, 1)),
            Convolution(middle, coarse, (1, 3, 3), stride=(1, 2, 2), padding=(0, 1, 1)),
        )
        self.encoder = nn.Sequential(*(Activated(each, batch_norm=True) for each in convolutions))
        self.to_vector = nn.Linear(coarse * (SIDE // 8) ** 2, width)
        self.blocks = nn.ModuleList(AlongBlock(width, dilation) for dilation in DILATIONS)
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, architecture.outputs)
        nn.init.zeros_(self.head.weight)

    def encode(self, image: Tensor) -> Tensor:
        """From (lines, channels, sections, side, side) to a vector for all but the extra sections."""
        lines, _, sections = image.shape[:3]
        cells = image.reshape(lines, -1, sections, SIDE // 2, 2, SIDE // 2, 2).permute(0, 2, 3, 5, 1, 4, 6)
        return self.to_vector(channels_last(self.encoder(channels_first(cells.flatten(4)))).flatten(2))  # type: ignore[no-any-return]

    def decode(self, vectors: Tensor, present: Tensor) -> Outputs:
        """`present` is (lines, sections), and false where a line is shorter than the others."""
        vectors, mask = vectors.float(), present[..., None].float()
        for block in self.blocks:
            vectors = block(vectors, mask)
        with torch.autocast(vectors.device.type, enabled=False):
            centres, shapes, healthy, narrowings, errors, logits = self.head(self.norm(vectors)).split(
                OUTPUT_WIDTHS, -1
            )
        return Outputs(
            SIZE_SCALE * centres,
            1 + SHAPE_SCALE * shapes,
            USUAL_DIAMETER_MM * (SHAPE_SCALE * healthy[..., 0]).exp(),
            SHAPE_SCALE * narrowings[..., 0],
            SMALLEST_ERROR + SIZE_SCALE * functional.softplus(errors),
            logits,
        )

    def forward(self, image: Tensor, present: Tensor) -> Outputs:
        return self.decode(self.encode(image), present)
