"""Networks that tell a restored picture from a real target."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from derain_cli.networks.network import conv


class Discriminator(nn.Module):
    """Gives each place of (input, candidate) a logit: high where the candidate looks like a real target."""

    layers: nn.Sequential

    def shown(self, picture: Tensor, candidate: Tensor) -> Tensor:
        """The six planes that the first layer takes."""
        raise NotImplementedError

    def forward(self, picture: Tensor, candidate: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The logits, and each hidden layer's features."""
        planes, features = self.shown(picture, candidate), []
        for layer in self.layers:
            planes = layer(planes)
            if isinstance(layer, nn.LeakyReLU):
                features.append(planes)
        return planes.float(), features


class PixelDiscriminator(Discriminator):
    """pix2pix's, which judges each pixel by its colours alone."""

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

    def shown(self, picture: Tensor, candidate: Tensor) -> Tensor:
        return torch.cat([picture, candidate], dim=1) * 2 - 1


class PatchDiscriminator(Discriminator):
    """A small PatchGAN, which judges squares of 26 pixels.

    It sees fine detail alone: shown colours too, it is slow to notice the few grey levels that a smear lacks.
    """

    CONTRAST = 16

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for layer in (conv(6, 32, 4, stride=2), conv(32, 64, 4, stride=2), conv(64, 64)):
            nn.init.kaiming_normal_(layer.weight, 0.2)
            self.layers.extend([layer, nn.LeakyReLU(0.2, inplace=True)])
        self.layers.append(conv(64, 1))

    def shown(self, picture: Tensor, candidate: Tensor) -> Tensor:
        both = torch.cat([picture, candidate], dim=1)
        blurred = functional.avg_pool2d(both, 5, stride=1, padding=2, count_include_pad=False)
        return torch.tanh((both - blurred) * self.CONTRAST)


DISCRIMINATORS: dict[str, type[Discriminator]] = {"pixel": PixelDiscriminator, "patch": PatchDiscriminator}
