"""The networks of Wang et al.'s Table 3 that MONAI has. This module needs the `comparison` extra."""

from typing import Any

from monai.inferers import sliding_window_inference
from monai.networks import nets
from torch import Tensor, nn

from coronode.models.plan import Family, Plan


class ComparisonNetwork(nn.Module):
    """Answers as our U-Net does, without deep supervision."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.network: nn.Module = _from_monai(plan)
        self._fixed_shape = plan.tile if plan.architecture.family is Family.UNETR else None

    def forward(self, image: Tensor) -> list[Tensor]:
        if self._fixed_shape in (None, image.shape[2:]):
            return [self.network(image)]
        return [sliding_window_inference(image, self._fixed_shape, 1, self.network, padding_mode="replicate")]


def _from_monai(plan: Plan) -> Any:
    shape = plan.architecture
    ends = {"spatial_dims": 3, "in_channels": shape.inputs, "out_channels": shape.outputs}
    levels = {"channels": shape.encoder_widths, "strides": (2,) * (len(shape.encoder_widths) - 1)}
    match shape.family:
        case Family.VNET:
            return nets.VNet(**ends)
        case Family.RESIDUAL_UNET:
            return nets.UNet(**ends, **levels, num_res_units=2)
        case Family.ATTENTION_UNET:
            return nets.AttentionUnet(**ends, **levels)
        case _:
            return nets.UNETR(**ends, img_size=plan.tile)
