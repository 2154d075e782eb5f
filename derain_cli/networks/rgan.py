"""RGAN's two generators: U-IncNet, then a ResNet refiner (arXiv 2411.04821)."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from derain_cli.networks.network import Head, Network, centred, conv, residual_blocks
from derain_cli.networks.uincnet import UIncNet

RefinerLayout = Literal["pix2pix", "half"]


class Refiner(nn.Module):
    """Corrects a first estimate, seeing the rainy picture too.

    "pix2pix" has that generator's shape: 7×7 layers at full size around blocks at quarter size.
    "half" stays at half size throughout, since full-size layers are slow on a CPU.
    """

    def __init__(self, width: int, blocks: int, layout: RefinerLayout) -> None:
        super().__init__()
        if layout == "half":
            layers = [conv(6, width, 4, stride=2), residual_blocks(width, blocks), Head(width, scale=2)]
        else:
            layers = [conv(6, width, 7), nn.ReLU()]
            for wide in (width, 2 * width):
                layers += [conv(wide, 2 * wide, stride=2), nn.ReLU()]
            layers.append(residual_blocks(4 * width, blocks))
            for wide in (2 * width, width):
                layers += [nn.ConvTranspose2d(2 * wide, wide, 3, 2, padding=1, output_padding=1), nn.ReLU()]
            layers.append(Head(width, scale=1, kernel=7))
        self.layers = nn.Sequential(*layers)

    def forward(self, picture: Tensor, estimate: Tensor) -> Tensor:
        return estimate + self.layers(centred(torch.cat([picture, estimate], dim=1)))


class Rgan(Network):
    """With no refiner blocks there is no refiner."""

    def __init__(self, refiner_width: int, refiner_blocks: int, refiner_layout: RefinerLayout, **uincnet: Any) -> None:
        super().__init__()
        self.first = UIncNet(**uincnet)
        self.refiner = Refiner(refiner_width, refiner_blocks, refiner_layout) if refiner_blocks else None
        self.size_multiple, self.halo = max(4, self.first.size_multiple), self.first.halo

    def estimates(self, picture: Tensor) -> list[Tensor]:
        """Each generator's output, in order."""
        estimate = self.first(picture)
        return [estimate, self.refiner(picture, estimate)] if self.refiner else [estimate]

    def forward(self, picture: Tensor) -> Tensor:
        return self.estimates(picture)[-1]
