"""Equivalent layers in the shapes that ONNX Runtime has quick kernels for."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from derain_cli.networks.network import Head

CHANNEL_GROUP = 4


def _conv_like(layer: nn.Module, weight: Tensor, bias: Tensor) -> nn.Conv2d:
    stride, padding = (layer.stride[0], int(layer.padding[0])) if isinstance(layer, nn.Conv2d) else (1, 0)
    conv = nn.Conv2d(weight.shape[1], len(weight), weight.shape[2], stride, padding)
    conv.weight, conv.bias = nn.Parameter(weight.contiguous()), nn.Parameter(bias.contiguous())
    return conv


class Doubling(nn.Module):
    """A convolution whose channels are 2×2 pixels, in reading order, of which `kept` channels each are wanted."""

    def __init__(self, conv: nn.Conv2d, kept: int) -> None:
        super().__init__()
        self.conv, self.kept = conv, kept

    def forward(self, features: Tensor) -> Tensor:
        count, _, height, width = features.shape
        channels = self.conv.out_channels // 4
        # With channels last, this only moves runs of bytes.
        rows = self.conv(features).permute(0, 2, 3, 1).reshape(count, height, width, 2, 2 * channels).transpose(2, 3)
        if self.kept == channels:
            return rows.reshape(count, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)
        # Flat, or ONNX Runtime would drop the channel first, a few bytes at a time.
        planes = rows.reshape(count, -1, channels).transpose(1, 2).reshape(count, channels, 2 * height, 2 * width)
        return planes[:, : self.kept]


class Widened(nn.Module):
    """A convolution with empty input channels added."""

    def __init__(self, layer: nn.Conv2d, bias: Tensor) -> None:
        super().__init__()
        self.padding = (0, 0, 0, 0, 0, -layer.in_channels % CHANNEL_GROUP)
        self.conv = _conv_like(layer, functional.pad(layer.weight, self.padding), bias)

    def forward(self, features: Tensor) -> Tensor:
        return self.conv(functional.pad(features, self.padding))


class Reducing(nn.Module):
    """Means over blocks, as two matrix products: first of whole rows, which are contiguous."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, planes: Tensor) -> Tensor:
        count, channels, height, width = planes.shape
        shares = torch.full((1, self.side), 1 / self.side)
        rows = shares @ planes.reshape(-1, self.side, width)
        means = rows.reshape(-1, self.side) @ shares.T
        return means.reshape(count, channels, height // self.side, width // self.side)


class Enlarging(nn.Module):
    """Bilinear. Only the widening is left to the slow, general operator; new rows are mixed from whole rows."""

    def __init__(self, factor: int) -> None:
        super().__init__()
        offsets = (torch.arange(factor)[:, None] + 0.5) / factor - 0.5
        self.factor, self.shares = factor, (1 - (offsets - torch.arange(-1, 2)).abs()).clamp(min=0)

    def forward(self, planes: Tensor) -> Tensor:
        wide = functional.interpolate(planes, scale_factor=(1.0, float(self.factor)), mode="bilinear")
        padded = functional.pad(wide, (0, 0, 1, 1), "replicate")
        return (self.shares @ torch.stack([padded[:, :, :-2], wide, padded[:, :, 2:]], dim=3)).flatten(2, 3)


def _head(head: Head) -> Doubling:
    def by_pixel(values: Tensor) -> Tensor:
        colours = values.unflatten(0, (3, 4)) * Head.GAIN
        return torch.cat([colours, 0 * colours[:1]]).transpose(0, 1).flatten(0, 1)

    assert head.project.bias is not None
    return Doubling(_conv_like(head.project, by_pixel(head.project.weight), by_pixel(head.project.bias)), 3)


@torch.no_grad()
def use_fast_layers(network: nn.Module) -> None:
    for name, layer in network.named_children():
        bias = getattr(layer, "bias", None)
        if isinstance(layer, Head) and layer.scale == 2:
            setattr(network, name, _head(layer))
        elif isinstance(layer, nn.AvgPool2d) and layer.kernel_size == layer.stride:
            setattr(network, name, Reducing(cast(int, layer.stride)))
        elif isinstance(layer, nn.Upsample) and layer.mode == "bilinear":
            setattr(network, name, Enlarging(int(cast(float, layer.scale_factor))))
        elif isinstance(layer, nn.ConvTranspose2d) and layer.kernel_size == layer.stride == (2, 2) and bias is not None:
            weight = layer.weight.permute(2, 3, 1, 0).flatten(0, 2)[..., None, None]
            setattr(network, name, Doubling(_conv_like(layer, weight, bias.repeat(4)), layer.out_channels))
        elif isinstance(layer, nn.Sequential) and list(map(type, layer)) == [nn.Conv2d, nn.Identity, nn.Upsample]:
            conv: Any = layer[0]
            repeated = _conv_like(conv, conv.weight.repeat(4, 1, 1, 1), conv.bias.repeat(4))
            setattr(network, name, Doubling(repeated, conv.out_channels))
        elif isinstance(layer, nn.Conv2d) and layer.in_channels % CHANNEL_GROUP and bias is not None:
            setattr(network, name, Widened(layer, bias))
        else:
            use_fast_layers(layer)
