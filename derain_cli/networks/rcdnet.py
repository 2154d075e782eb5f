"""RCDNet (Wang et al., CVPR 2020): rain is learned kernels convolved with sparse maps, found by unrolled descent."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from derain_cli.models.settings import RcdNetSettings
from derain_cli.networks.network import Network, conv

KERNEL_SIZE = 9
STORED_SCALE = 10  # kernels and step sizes are stored enlarged, so the optimiser moves them gently


class Stage(NamedTuple):
    """Pictures are in 0..1. The first and the last stage refine the background only."""

    background: Tensor
    rain: Tensor | None = None
    maps: Tensor | None = None


class ProximalBlock(nn.Sequential):
    def __init__(self, width: int) -> None:
        last_norm = nn.BatchNorm2d(width)
        nn.init.constant_(last_norm.weight, 0.1)
        super().__init__(conv(width, width), nn.BatchNorm2d(width), nn.ReLU(True), conv(width, width), last_norm)

    def forward(self, features: Tensor) -> Tensor:
        return (features + super().forward(features)).relu_()


def _proximal_net(width: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(*(ProximalBlock(width) for _ in range(blocks)))


def _streak_kernels(maps: int) -> Tensor:
    """Near-vertical grey streaks of varied slant and width, (3, maps, 9, 9)."""
    offsets = torch.arange(KERNEL_SIZE) - KERNEL_SIZE // 2
    slant = torch.linspace(-0.6, 0.6, maps)[:, None, None]
    width = 0.5 + 0.4 * (torch.arange(maps) % 2)[:, None, None]
    across = offsets[None, None, :] - slant * offsets[None, :, None]
    streaks = torch.exp(-0.5 * (across / width) ** 2 - 0.05 * offsets[None, :, None] ** 2)
    # This norm keeps the first descent steps stable.
    return (streaks / streaks.sum((1, 2), keepdim=True) / maps**0.5).repeat(3, 1, 1, 1)


def _to_maps(rain: Tensor, kernels: Tensor) -> Tensor:
    """The transposed convolution, as a plain one: ONNX Runtime's would take 5 kB a pixel."""
    return functional.conv2d(rain, kernels.transpose(0, 1).flip(2, 3), padding=KERNEL_SIZE // 2)


class RcdNet(Network):
    def __init__(self, settings: RcdNetSettings) -> None:
        super().__init__()
        stages, blocks, maps, carried, white = astuple(settings)
        self.white = white
        self.feature_kernels = nn.Parameter(torch.full((carried, 3, 3, 3), 1 / 9))
        self.first_kernels = nn.Parameter(_streak_kernels(maps) * STORED_SCALE)
        self.kernels = nn.Parameter(_streak_kernels(maps) * STORED_SCALE)
        self.rain_threshold = nn.Parameter(torch.full((1,), white / 255))
        self.map_thresholds = nn.Parameter(torch.full((stages, maps), 0.5 * white / 255))
        self.map_steps = nn.Parameter(torch.full((stages - 1,), 0.1 * STORED_SCALE))
        self.background_steps = nn.Parameter(torch.full((stages,), 0.5 * STORED_SCALE))
        self.map_nets = nn.ModuleList(_proximal_net(maps, blocks) for _ in range(stages))
        self.background_nets = nn.ModuleList(_proximal_net(3 + carried, blocks) for _ in range(stages + 2))

    def stages(self, picture: Tensor) -> Iterator[Stage]:
        """The initial background, each stage's estimates, then the final background."""
        observed = picture * self.white
        kernels, padding = self.kernels / STORED_SCALE, KERNEL_SIZE // 2
        features = functional.conv2d(observed, self.feature_kernels, padding=1)
        background, features = self._refine_background(0, observed, features)
        yield Stage(background / self.white)

        first_rain = (observed - background - self.rain_threshold).relu()
        maps = _to_maps(first_rain, self.first_kernels / STORED_SCALE)
        for index, map_net in enumerate(self.map_nets):
            maps = (map_net(maps) - self.map_thresholds[index, :, None, None].to(maps.dtype)).relu()
            rain = functional.conv2d(maps, kernels, padding=padding)
            step = self.background_steps[index] / STORED_SCALE
            blend = (1 - step) * background + step * (observed - rain)
            background, features = self._refine_background(index + 1, blend, features)
            yield Stage(background / self.white, rain.float() / self.white, maps)
            if index < len(self.map_steps):
                gradient = _to_maps(rain - (observed - background), kernels)
                maps = maps - self.map_steps[index] / STORED_SCALE * gradient
        yield Stage(self._refine_background(-1, background, features)[0] / self.white)

    def _refine_background(self, index: int, background: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        state = self.background_nets[index](torch.cat([background, features], dim=1))
        return state[:, :3], state[:, 3:]

    def forward(self, picture: Tensor) -> Tensor:
        for stage in self.stages(picture):
            background = stage.background
        return background
