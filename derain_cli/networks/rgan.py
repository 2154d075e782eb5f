"""RGAN's two generators: U-IncNet, then a ResNet refiner (arXiv 2411.04821)."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from derain_cli.models.settings import RganSettings
from derain_cli.networks.guidance import Merge, own_guide
from derain_cli.networks.network import Head, Network, centred, conv, residual_blocks
from derain_cli.networks.uincnet import UIncNet


class Correction(UIncNet):
    """A U-IncNet to serve as a refiner's layers."""

    def forward(self, picture: Tensor, guide: Tensor | None = None) -> Tensor:
        return self.correction(picture, guide)


class Refiner(nn.Module):
    """Corrects a first estimate.

    "pix2pix" has that generator's shape: 7×7 layers at full size around blocks at quarter size.
    "half" stays at half size throughout, since full-size layers are slow on a CPU.
    "uincnet" is like the first generator, and "unet" is that without its Inception blocks.
    """

    def __init__(self, settings: RganSettings) -> None:
        super().__init__()
        width, blocks, layout = settings.refiner_width, settings.refiner_blocks, settings.refiner_layout
        self.sees_input = settings.refiner_sees_input and settings.first_generator
        inputs, layers = 6 if self.sees_input else 3, list[nn.Module]()
        if layout in ("unet", "uincnet"):
            inception_blocks = settings.inception_blocks if layout == "uincnet" else 0
            layers = [Correction(replace(settings, inception_blocks=inception_blocks, guided=False), inputs)]
        elif layout == "half":
            layers = [conv(inputs, width, 4, stride=2), residual_blocks(width, blocks), Head(width, scale=2)]
        else:
            layers = [conv(inputs, width, 7), nn.ReLU()]
            for wide in (width, 2 * width):
                layers += [conv(wide, 2 * wide, stride=2), nn.ReLU()]
            layers.append(residual_blocks(4 * width, blocks))
            for wide in (2 * width, width):
                layers += [nn.ConvTranspose2d(2 * wide, wide, 3, 2, padding=1, output_padding=1), nn.ReLU()]
            layers.append(Head(width, scale=1, kernel=7))
        self.layers = nn.Sequential(*layers)

    def forward(self, picture: Tensor, estimate: Tensor) -> Tensor:
        seen = torch.cat([centred(picture), centred(estimate)], dim=1) if self.sees_input else centred(estimate)
        return estimate + self.layers(seen)


class Rgan(Network):
    def __init__(self, settings: RganSettings) -> None:
        super().__init__()
        self.first = UIncNet(settings) if settings.first_generator else None
        self.refiner = Refiner(settings) if settings.refiner_blocks else None
        self.size_multiple, self.merge = settings.size_multiple, Merge() if settings.guided else None

    def estimates(self, picture: Tensor, guide: Tensor | None = None, joined: bool = True) -> list[Tensor]:
        """Each generator's output, in order. Unless they are `joined`, no gradient passes from one to the other."""
        if self.merge and guide is None:
            guide = own_guide(self, self.size_multiple, picture)
        outputs = [self.first(picture, guide)] if self.first else []
        if self.refiner:
            estimate = outputs[0] if outputs else picture
            outputs.append(self.refiner(picture, estimate if joined else estimate.detach()))
        if self.merge:
            outputs[-1] = self.merge(picture, outputs[-1], guide)
        return outputs

    def forward(self, picture: Tensor, guide: Tensor | None = None) -> Tensor:
        return self.estimates(picture, guide)[-1]
