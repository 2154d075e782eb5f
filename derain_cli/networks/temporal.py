"""A U-Net that decides, pixel by pixel, how far to follow each of the candidates that other frames offer."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from derain_cli.models.settings import TemporalSettings
from derain_cli.motion.candidates import CANDIDATES, NO_DIFFERENCE
from derain_cli.motion.planes import BLOCK_CHANNELS
from derain_cli.networks.network import Network, conv, damped, residual_blocks

CHANNELS = BLOCK_CHANNELS * (1 + CANDIDATES)
LEVELS_PER_UNIT = 32


def _normalised(layer: nn.Conv2d, *then: nn.Module) -> nn.Sequential:
    """Without this, the gate's wish to shut tight swells every level until learning stalls."""
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), *then)


class Temporal(Network):
    """Maps a frame's candidates, as blocks, to the restored frame's blocks.

    Level i has `widths[i]` channels at 1/2^(i+1) of the frame's size. Detail is copied from the candidates rather
    than invented, and a closed gate returns the frame exactly.
    """

    summing: Tensor

    def __init__(self, settings: TemporalSettings) -> None:
        super().__init__()
        widths = settings.widths
        self.stem = conv(CHANNELS, widths[0], 1)
        self.stem.weight.data[:, :BLOCK_CHANNELS] *= 0.5  # the frame spans far more levels than the differences
        self.stem.weight.data[:, BLOCK_CHANNELS:] *= 3
        self.first, self.last = conv(widths[0], widths[0]), conv(widths[0], widths[0])
        self.downs = nn.ModuleList(_normalised(conv(wide, wider, 2, stride=2)) for wide, wider in pairwise(widths))
        levels = list(zip(widths, settings.depths, strict=True))
        self.encoders = nn.ModuleList(residual_blocks(*level) for level in levels[1:])
        self.decoders = nn.ModuleList(residual_blocks(*level) for level in levels[:0:-1])
        self.ups = nn.ModuleList(
            _normalised(conv(wider, wide, 1), nn.Upsample(scale_factor=2)) for wider, wide in pairwise(widths[::-1])
        )
        self.shares = nn.Linear(widths[0], CHANNELS - BLOCK_CHANNELS)
        self.rest, self.gate = nn.Linear(widths[0], BLOCK_CHANNELS), nn.Linear(widths[0], BLOCK_CHANNELS)
        for head in (self.shares, self.rest):
            damped(head)
        self.shares.bias.data += 1 / CANDIDATES
        self.gate.bias.data.fill_(-2)
        summing = torch.eye(BLOCK_CHANNELS).repeat(1 + CANDIDATES, 1) * (LEVELS_PER_UNIT / 255)
        self.register_buffer("summing", summing, persistent=False)

    def _features(self, levels: Tensor) -> Tensor:
        features = self.stem(levels).clamp(-4, 4)  # bounded, so that 8 bits resolve faint weather
        features, skips = self.first(features).relu_(), []
        for down, encoder in zip(self.downs, self.encoders, strict=True):
            skips.append(features)
            features = encoder(down(features))
        for decoder, up in zip(self.decoders, self.ups, strict=True):
            features = up(decoder(features)) + skips.pop()
        return self.last(features).relu_()

    def change(self, levels: Tensor) -> Tensor:
        """What to add to the frame, from blocks less `NO_DIFFERENCE` in `LEVELS_PER_UNIT`. Channels come last."""
        features = self._features(levels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(0, 2)
        # The frame's own channels get a share of nothing, which is quicker than cutting them off.
        weight = functional.pad(self.shares.weight, (0, 0, BLOCK_CHANNELS, 0))
        shares = functional.linear(features, weight, functional.pad(self.shares.bias, (BLOCK_CHANNELS, 0)))
        rest, gate = self.rest(features).float(), self.gate(features).float()
        with torch.autocast(levels.device.type, enabled=False):
            change = torch.addmm(rest, shares * levels.flatten(0, 2), self.summing, beta=LEVELS_PER_UNIT / 255)
            return (change * gate.sigmoid()).view(*levels.shape[:3], BLOCK_CHANNELS)

    def forward(self, blocks: Tensor) -> Tensor:
        levels = (blocks.permute(0, 2, 3, 1) * 255 - NO_DIFFERENCE) / LEVELS_PER_UNIT
        return blocks[:, :BLOCK_CHANNELS] + self.change(levels).permute(0, 3, 1, 2)
