"""The building blocks of Wang et al. (2023), and the plainer ones that they are compared with."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

LCT_GROUPS = 4
CPU_LANES = 8
HAS_ONEDNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]


def channels_last(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 4, 1)


def channels_first(features: Tensor) -> Tensor:
    return features.permute(0, 4, 1, 2, 3)


def fold(features: Tensor, size: int) -> Tensor:
    """Each size³ block of voxels becomes channels."""
    batch, channels, depth, height, width = features.shape
    blocks = features.reshape(batch, channels, depth // size, size, height // size, size, width // size, size)
    # Two copies along long rows are quicker than one straight to channels-last.
    return blocks.permute(0, 3, 5, 7, 1, 2, 4, 6).flatten(1, 4).contiguous(memory_format=torch.channels_last_3d)


def unfold(features: Tensor, size: int) -> Tensor:
    batch, _, depth, height, width = features.shape
    blocks = channels_last(features).reshape(batch, depth, height, width, size, size, size, -1)
    voxels = blocks.permute(0, 1, 4, 2, 5, 3, 6, 7).reshape(batch, depth * size, height * size, width * size, -1)
    return channels_first(voxels)


class Upsample(nn.ConvTranspose3d):
    """A 2³ transposed convolution, computed as a matrix product: on a CPU that is several times faster."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 2, stride=2)

    def forward(self, features: Tensor, output_size: list[int] | None = None) -> Tensor:
        matrix = self.weight.permute(2, 3, 4, 1, 0).flatten(0, 3)
        bias = None if self.bias is None else self.bias.repeat(8)
        return unfold(channels_first(nn.functional.linear(channels_last(features), matrix, bias)), 2)


class Pointwise(nn.Conv3d):
    """A 1³ convolution of features side by side, as matrix products: they need no copy, whatever the threads."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, input: Tensor, *others: Tensor) -> Tensor:
        first, *rest = (channels_last(part).flatten(0, 3) for part in (input, *others))
        matrix, *matrices = torch.split(self.weight.flatten(1), [part.shape[1] for part in (first, *rest)], dim=1)
        rows = nn.functional.linear(first, matrix, self.bias)
        for part, own in zip(rest, matrices, strict=True):
            rows.addmm_(part.to(rows.dtype), own.T.to(rows.dtype))
        return channels_first(rows.reshape(len(input), *input.shape[2:], -1))


class Convolution(nn.Conv3d):
    """For a single small volume torch would choose its own kernel, which takes twice as long as oneDNN's."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        groups, is_inference = input.shape[1] // weight.shape[1], torch.is_inference_mode_enabled()
        if is_inference and input.is_cpu and input.dtype is torch.float32 and HAS_ONEDNN:
            assert isinstance(self.padding, tuple)
            return torch.mkldnn_convolution(input, weight, bias, self.padding, self.stride, self.dilation, groups)
        return nn.functional.conv3d(input, weight, bias, self.stride, self.padding, self.dilation, groups)


class Grouped(Convolution):
    """Computed as one dense convolution where a group is narrower than the hardware: on a GPU, always."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu and self.weight.shape[1] >= CPU_LANES:
            return super().forward(input)
        own_group = torch.eye(self.groups, dtype=self.weight.dtype, device=input.device)
        dense = torch.einsum("goi...,gh->gohi...", torch.stack(self.weight.chunk(self.groups)), own_group)
        return self._conv_forward(input, dense.flatten(0, 1).flatten(1, 2), self.bias)


class Activated(nn.Sequential):
    """The paper's H: a convolution and its activation."""

    def __init__(self, convolution: nn.Conv3d | Upsample, batch_norm: bool) -> None:
        width = convolution.out_channels
        after = (nn.BatchNorm3d(width), nn.ReLU(inplace=True)) if batch_norm else (nn.PReLU(width),)
        super().__init__(convolution, *after)

    def absorb_norm(self) -> None:
        convolution, norm = self[0], self[1]
        if isinstance(convolution, nn.Conv3d | Upsample) and isinstance(norm, nn.BatchNorm3d):
            self[0] = nn.utils.fuse_conv_bn_eval(convolution, norm, transpose=isinstance(convolution, Upsample))
            del self[1]


def _convolution(inputs: int, outputs: int, batch_norm: bool) -> Activated:
    return Activated(Convolution(inputs, outputs, 3, padding=1), batch_norm)


def _joined(*parts: Tensor) -> Tensor:
    return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]


def _projection(inputs: int, outputs: int) -> Callable[..., Tensor]:
    return _joined if inputs == outputs else Pointwise(inputs, outputs)


class PlainBlock(nn.Sequential):
    def __init__(self, inputs: int, width: int, convolutions: int, batch_norm: bool) -> None:
        super().__init__(*(_convolution(width if i else inputs, width, batch_norm) for i in range(convolutions)))

    def forward(self, input: Tensor, *others: Tensor) -> Tensor:
        return torch.as_tensor(super().forward(_joined(input, *others)))  # type: ignore[no-untyped-call]


class ResidualBlock(nn.Module):
    """Eq. 2: Y = X + H²(X)."""

    def __init__(self, inputs: int, width: int, convolutions: int, batch_norm: bool) -> None:
        super().__init__()
        self.project = _projection(inputs, width)
        self.layers = PlainBlock(width, width, convolutions, batch_norm)

    def forward(self, *features: Tensor) -> Tensor:
        x: Tensor = self.project(*features)
        return torch.add(x, self.layers(x))


class DenseResidualBlock(nn.Module):
    """Eq. 3: Y = H[X + H²(X)] + X + H(X) + H²(X)."""

    def __init__(self, inputs: int, width: int, batch_norm: bool) -> None:
        super().__init__()
        self.project = _projection(inputs, width)
        self.first, self.second, self.third = (_convolution(width, width, batch_norm) for _ in range(3))

    def forward(self, *features: Tensor) -> Tensor:
        x = self.project(*features)
        once = self.first(x)
        shortcut = x + self.second(once)
        return torch.add(self.third(shortcut), shortcut).add_(once)


class LocalContextualTransformer(nn.Module):
    """Keys and values see their neighbours; with kernels of 1 this is the paper's self-attention row.

    The softmax is over channels. Over positions, the output would depend on the tile's size.
    """

    def __init__(self, width: int, key_kernel: int, value_kernel: int) -> None:
        super().__init__()
        self.query = Pointwise(width, width)
        self.key, self.value = (
            Grouped(width, width, kernel, padding=kernel // 2, groups=LCT_GROUPS if kernel > 1 else 1)
            for kernel in (key_kernel, value_kernel)
        )
        self.attend = Pointwise(2 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        attention = self.attend(self.key(features), self.query(features)).relu_()
        scores = channels_last(attention * self.value(features))
        # A CPU's half-precision softmax is slow on so few channels.
        return channels_first(scores.softmax(-1, torch.promote_types(scores.dtype, torch.float32)).to(scores.dtype))
