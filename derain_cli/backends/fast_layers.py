"""Equivalent layers in the shapes that ONNX Runtime has quick kernels for."""

from typing import Any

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
        doubled = rows.reshape(count, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)
        return doubled if self.kept == channels else doubled[:, : self.kept]


class Widened(nn.Module):
    """A convolution with empty input channels added."""

    def __init__(self, layer: nn.Conv2d, bias: Tensor) -> None:
        super().__init__()
        self.padding = (0, 0, 0, 0, 0, -layer.in_channels % CHANNEL_GROUP)
        self.conv = _conv_like(layer, functional.pad(layer.weight, self.padding), bias)

    def forward(self, features: Tensor) -> Tensor:
        return self.conv(functional.pad(features, self.padding))


class Averaging(nn.Module):
    """Pooling as a convolution, which is three times as quick on so few channels."""

    def __init__(self, pool: Any) -> None:
        super().__init__()
        self.side, self.stride, self.padding = pool.kernel_size, pool.stride, pool.padding

    def forward(self, planes: Tensor) -> Tensor:
        means = torch.eye(planes.shape[1])[..., None, None].repeat(1, 1, self.side, self.side) / self.side**2
        return functional.conv2d(planes, means, None, self.stride, self.padding)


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
        elif isinstance(layer, nn.AvgPool2d):
            setattr(network, name, Averaging(layer))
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
