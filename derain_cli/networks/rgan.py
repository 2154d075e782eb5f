"""RGAN's two generators: U-IncNet, then a ResNet refiner (arXiv 2411.04821)."""

import torch
from torch import Tensor, nn

from derain_cli.models.settings import RefinerLayout, RganSettings
from derain_cli.networks.guidance import Merge, own_guide
from derain_cli.networks.network import Head, Network, centred, conv, residual_blocks
from derain_cli.networks.uincnet import UIncNet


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
    def __init__(self, settings: RganSettings) -> None:
        super().__init__()
        self.first, blocks = UIncNet(settings), settings.refiner_blocks
        self.refiner = Refiner(settings.refiner_width, blocks, settings.refiner_layout) if blocks else None
        self.size_multiple, self.merge = settings.size_multiple, Merge() if settings.guided else None

    def estimates(self, picture: Tensor, guide: Tensor | None = None) -> list[Tensor]:
        """Each generator's output, in order."""
        if self.merge and guide is None:
            guide = own_guide(self, self.size_multiple, picture)
        outputs = [self.first(picture, guide)]
        if self.refiner:
            outputs.append(self.refiner(picture, outputs[0]))
        if self.merge:
            outputs[-1] = self.merge(picture, outputs[-1], guide)
        return outputs

    def forward(self, picture: Tensor, guide: Tensor | None = None) -> Tensor:
        return self.estimates(picture, guide)[-1]
