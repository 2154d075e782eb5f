"""U-IncNet: a U-Net with Inception blocks between its encoder and its decoder (arXiv 2411.04821)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from derain_cli.models import guide as guides
from derain_cli.models.settings import UIncNetSettings
from derain_cli.networks.guidance import Merge, own_guide
from derain_cli.networks.network import Head, Network, centred, conv, damped, residual_blocks

INCEPTION_KERNELS = (1, 3, 5, 7)


class InceptionBlock(nn.Module):
    """Parallel 1×1, 3×3, 5×5 and 7×7 convolutions, concatenated and added to the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        branch = width // len(INCEPTION_KERNELS)
        self.spread = conv(width, width, 1)
        self.branches = nn.ModuleList(conv(branch, branch, kernel) for kernel in INCEPTION_KERNELS)
        self.merge = damped(conv(width, width, 1))

    def forward(self, features: Tensor) -> Tensor:
        parts = self.spread(features).relu_().chunk(len(self.branches), dim=1)
        joined = torch.cat([branch(part) for branch, part in zip(self.branches, parts, strict=True)], dim=1)
        return self.merge(joined.relu_()).add_(features)


class UIncNet(Network):
    """Level i is at 1/2^(i+1) size.

    There is no normalisation, so a pixel's result depends on its surroundings alone and tiles agree.
    """

    def __init__(self, settings: UIncNetSettings, inputs: int = 3) -> None:
        super().__init__()
        widths = settings.widths
        levels = list(zip(widths, settings.depths, strict=True))
        self.downs = nn.ModuleList(conv(wide, wider, 4, stride=2) for wide, wider in pairwise([inputs, *widths]))
        self.encoders = nn.ModuleList(residual_blocks(*level) for level in levels)
        self.inception = nn.Sequential(*(InceptionBlock(widths[-1]) for _ in range(settings.inception_blocks)))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(wider, wide, 2, 2) for wider, wide in pairwise(widths[::-1]))
        self.decoders = nn.ModuleList(residual_blocks(*level) for level in levels[-2::-1])
        self.head = Head(widths[0], scale=2)
        # Shown the coarse change too, it learns to amplify it, and leaves dark blots in large pictures.
        self.hint = damped(conv(guides.FACTS, widths[1]), 0) if settings.guided else None

    def forward(self, picture: Tensor, guide: Tensor | None = None) -> Tensor:
        return picture + self.correction(centred(picture), guide)

    def correction(self, features: Tensor, guide: Tensor | None) -> Tensor:
        skips: list[Tensor] = []
        for down, encoder in zip(self.downs, self.encoders, strict=True):
            features = down(features)
            if len(skips) == 1 and self.hint and guide is not None:
                features = features + self.hint(guide[:, -guides.FACTS :])
            features = encoder(features)
            skips.append(features)
        features = self.inception(skips.pop())
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            features = decoder(up(features).add_(skips.pop()))
        return self.head(features)


class Sgan(UIncNet):
    def __init__(self, settings: UIncNetSettings) -> None:
        super().__init__(settings)
        self.size_multiple, self.merge = settings.size_multiple, Merge() if settings.guided else None

    def forward(self, picture: Tensor, guide: Tensor | None = None) -> Tensor:
        if not self.merge:
            return super().forward(picture)
        guide = own_guide(self, self.size_multiple, picture) if guide is None else guide
        return self.merge(picture, super().forward(picture, guide), guide)
