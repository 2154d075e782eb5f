"""What every restoration network offers, and the blocks that they share."""

from torch import Tensor, nn
from torch.nn import functional


class Network(nn.Module):
    """Maps float32 RGB (N, 3, H, W) in 0..1 to the same, unclamped. H and W are multiples of `size_multiple`."""

    size_multiple = 1
    halo = 32  # pixels of context that a tile needs for its seams not to show

    def fold_batch_norm(self) -> None:
        """Merge normalisation into the convolutions, in a network that has any and will train no further."""


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2)


def damped(layer: nn.Conv2d, gain: float = 0.1) -> nn.Conv2d:
    """Start a residual branch near zero, which lets a network without normalisation train fast."""
    layer.weight.data *= gain
    if layer.bias is not None:
        layer.bias.data.zero_()
    return layer


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv(width, width)
        self.second = damped(conv(width, width))

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


def residual_blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(width) for _ in range(count)))


def centred(picture: Tensor) -> Tensor:
    """Roughly unit variance. Centred, bfloat16 also resolves half a grey level."""
    return (picture - 0.5).mul_(4)


class Head(nn.Module):
    """Turns features into a correction `scale` times their size, which starts near zero."""

    def __init__(self, width: int, scale: int, kernel: int = 3) -> None:
        super().__init__()
        self.scale = scale
        self.project = damped(conv(width, 3 * scale**2, kernel), 0.02)

    def forward(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.project(features).mul_(0.125), self.scale)
