"""pix2pix's pixel discriminator."""

import torch
from torch import Tensor, nn


class PixelDiscriminator(nn.Module):
    """Gives each pixel of (input, candidate) a logit: high where the candidate looks like a real target."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(6, 64, 1),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv2d(64, 128, 1, bias=False),
            nn.BatchNorm2d(128),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv2d(128, 1, 1, bias=False),
        )

    def forward(self, picture: Tensor, candidate: Tensor) -> Tensor:
        return self.layers(torch.cat([picture, candidate], dim=1) * 2 - 1).float()
