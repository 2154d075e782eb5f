"""What every restoration network offers, and the blocks that they share."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from derain_cli.models.guide import STEP as GUIDE_STEP


class Network(nn.Module):
    """Maps float32 RGB (N, 3, H, W) in 0..1 to the same, unclamped. Its settings say what H and W may be."""

    def start_from(self, source: str) -> None:
        """Load the weights that the setting `backbone` names, in a network that has it."""
        raise NotImplementedError

    def fold_batch_norm(self) -> None:
        """Merge normalisation into the convolutions before it, in a network that will train no further."""
        for layers in [module for module in self.modules() if isinstance(module, nn.Sequential)]:
            for index, (layer, norm) in enumerate(pairwise(list(layers))):
                if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    layers[index], layers[index + 1] = fuse_conv_bn_eval(layer, norm), nn.Identity()


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2)


def damped[Layer: (nn.Conv2d, nn.Linear)](layer: Layer, gain: float = 0.1) -> Layer:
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


def blurred(plane: Tensor, side: int) -> Tensor:
    """The mean of each square. ONNX Runtime convolves one channel much faster than it pools it."""
    return functional.conv2d(plane, plane.new_full((1, 1, side, side), 1 / side**2), padding=side // 2)


def padding_to(step: int, height: int, width: int) -> tuple[int, int, int, int]:
    """Written with the operations that an exporter can follow for any size."""
    return 0, (width + step - 1) // step * step - width, 0, (height + step - 1) // step * step - height


class AnySize(nn.Module):
    """A network that takes any height and width."""

    def __init__(self, network: nn.Module, size_multiple: int) -> None:
        super().__init__()
        self.network, self.size_multiple = network, size_multiple

    def forward(self, pictures: Tensor, guide: Tensor | None = None) -> Tensor:
        if self.size_multiple == 1:
            return self.network(pictures)
        inputs = [functional.pad(pictures, padding_to(self.size_multiple, *pictures.shape[2:]), "replicate")]
        if guide is not None:
            height, width = inputs[0].shape[2:]
            missing = 0, width // GUIDE_STEP - guide.shape[3], 0, height // GUIDE_STEP - guide.shape[2]
            inputs.append(functional.pad(guide, missing, "replicate"))
        return self.network(*inputs).narrow(2, 0, pictures.shape[2]).narrow(3, 0, pictures.shape[3])


class Head(nn.Module):
    """Turns features into a correction `scale` times their size, which starts near zero."""

    GAIN = 0.125

    def __init__(self, width: int, scale: int, kernel: int = 3) -> None:
        super().__init__()
        self.scale = scale
        self.project = damped(conv(width, 3 * scale**2, kernel), 0.02)

    def forward(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.project(features).mul_(self.GAIN), self.scale)
