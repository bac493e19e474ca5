"""One 3D U-Net class: DR-LCT-UNet at any size, its ablations, and the heart networks."""

from itertools import pairwise

from torch import Tensor, nn

from coronode.models import blocks
from coronode.models.blocks import Activated, Convolution, LocalContextualTransformer, Pointwise, Upsample
from coronode.models.plan import Architecture, Block, Skip


class UNet(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = shape = architecture
        down, up, cell = shape.encoder_widths, shape.decoder_widths, shape.fold**3
        levels = range(len(down))
        carried = 1 if shape.skip is Skip.PLAIN else 2
        from_below = (*up[:-1], 0)
        self.encoders = nn.ModuleList(self._block(i, down[i] if i else shape.inputs * cell, down[i]) for i in levels)
        self.downs = nn.ModuleList(
            Activated(Convolution(a, b, 2, stride=2), shape.batch_norm) for a, b in pairwise(down)
        )
        kernels = (shape.key_kernel, shape.value_kernel) if shape.skip is Skip.LCT else (1, 1)
        self.skips = nn.ModuleList(
            LocalContextualTransformer(w, *kernels) for w in down if shape.skip is not Skip.PLAIN
        )
        self.decoders = nn.ModuleList(self._block(i, carried * down[i] + from_below[i], up[i]) for i in levels)
        self.ups = nn.ModuleList(Activated(Upsample(b, a), shape.batch_norm) for a, b in pairwise(up))
        self.heads = nn.ModuleList(Pointwise(up[i], shape.outputs * (1 if i else cell)) for i in levels)

    def _block(self, level: int, inputs: int, width: int) -> nn.Module:
        shape = self.architecture
        if shape.block is Block.DENSE_RESIDUAL:
            return blocks.DenseResidualBlock(inputs, width, shape.batch_norm)
        kind = blocks.ResidualBlock if shape.block is Block.RESIDUAL else blocks.PlainBlock
        return kind(inputs, width, shape.convolutions[level], shape.batch_norm)

    def forward(self, image: Tensor) -> list[Tensor]:
        """Logits at the input's size. In training, those of the coarser levels follow, for deep supervision."""
        encoded = [self.encoders[0](blocks.fold(image, self.architecture.fold))]
        for down, encoder in zip(self.downs, list(self.encoders)[1:], strict=True):
            encoded.append(encoder(down(encoded[-1])))
        coarser: list[Tensor] = []
        from_below: list[Tensor] = []
        for level in reversed(range(len(encoded))):
            skip = encoded.pop()
            attended = [self.skips[level](skip)] if self.skips else []
            features = self.decoders[level](*attended, skip, *from_below)
            if level:
                from_below = [self.ups[level - 1](features)]
            if level and self.training:
                coarser.insert(0, self.heads[level](features))
        return [blocks.unfold(self.heads[0](features), self.architecture.fold), *coarser]


def absorb_norms(network: nn.Module) -> None:
    """Fold each batch norm into its convolution. The network cannot be trained afterwards."""
    for module in [module for module in network.eval().modules() if isinstance(module, Activated)]:
        module.absorb_norm()
