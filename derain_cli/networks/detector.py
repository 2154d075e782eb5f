"""Tells snow, rain and neither apart, with the features of MobileNetV3-Large (Howard et al. 2019)."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from derain_cli.errors import WeatherfixError, describe
from derain_cli.models.settings import DetectorSettings
from derain_cli.networks.network import Network, damped
from derain_cli.options import VERDICTS

IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
STEM, LAST = 16, 960
# Each block's kernel, hidden width, width, and the width of its squeeze. All but the first stage start by halving.
STAGES = [
    [(3, 16, 16, 0)],
    [(3, 64, 24, 0), (3, 72, 24, 0)],
    [(5, 72, 40, 24), (5, 120, 40, 32), (5, 120, 40, 32)],
    [(3, 240, 80, 0), (3, 200, 80, 0), (3, 184, 80, 0), (3, 184, 80, 0), (3, 480, 112, 120), (3, 672, 112, 168)],
    [(5, 672, 160, 168), (5, 960, 160, 240), (5, 960, 160, 240)],
]
FIRST_HARD_STAGE = 3
STAGE_SPREAD = 4  # roughly, of the features that a stage passes on
PARTS = [
    "conv_stem",
    "conv",
    "conv_pw",
    "bn1",
    "conv_dw",
    "bn2",
    "se",
    "conv_pwl",
    "bn3",
]  # of timm's, in running order


class Depthwise(nn.Conv2d):
    """On a CPU its filters' gradients, and any gradient through a stride, would take longer than all the rest."""

    def __init__(self, width: int, kernel: int, stride: int) -> None:
        super().__init__(width, width, kernel, stride, kernel // 2, groups=width, bias=False)
        self.requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        if not self.training or self.stride == (1, 1):
            return super().forward(features)
        everywhere = nn.functional.conv2d(features, self.weight, None, 1, self.padding, groups=self.groups)
        return nn.functional.avg_pool2d(everywhere, 1, self.stride)


def _unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


def _mean(features: Tensor) -> Tensor:
    """(N, channels). Taken with channels last, so that its gradient is laid out as the rest are."""
    return features.permute(0, 2, 3, 1).mean((1, 2))


class Excite(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Conv2d(width, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, width, 1))

    def forward(self, features: Tensor) -> Tensor:
        return features * nn.functional.hardsigmoid(self.gate(_mean(features)[..., None, None]))


class Block(nn.Module):
    def __init__(self, inputs: int, shape: tuple[int, int, int, int], stride: int, bend: type[nn.Module]) -> None:
        super().__init__()
        kernel, hidden, width, squeezed = shape
        layers = [*_unit(inputs, hidden), bend()] if hidden > inputs else []
        layers += [Depthwise(hidden, kernel, stride), nn.BatchNorm2d(hidden), bend()]
        layers += [Excite(hidden, squeezed)] if squeezed else []
        self.layers, self.adds = nn.Sequential(*layers, *_unit(hidden, width)), stride == 1 and inputs == width

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features) + features if self.adds else self.layers(features)


class Detector(Network):
    """Gives the chance of each of `VERDICTS`, as (N, 3, 1, 1).

    The early stages show specks and streaks, and the last what the scene is, so all have a say.
    """

    def __init__(self, settings: DetectorSettings) -> None:
        super().__init__()
        self.backbone = nn.ModuleList([nn.Sequential(*_unit(3, STEM, 3, 2), nn.Hardswish())])
        width, self.taps = STEM, nn.ModuleList()
        for index, shapes in enumerate(STAGES):
            blocks = nn.Sequential()
            for shape in shapes:
                bend = nn.Hardswish if index >= FIRST_HARD_STAGE else nn.ReLU
                blocks.append(Block(width, shape, 2 if index and not blocks else 1, bend))
                width = shape[2]
            self.backbone.append(blocks)
        self.backbone.append(nn.Sequential(*_unit(width, LAST), nn.Hardswish()))
        self.taps.extend(nn.Conv2d(shapes[-1][2], settings.tap_width, 1) for shapes in STAGES[1:-1])
        self.dropout = nn.Dropout(0.3)
        self.head = damped(nn.Linear(len(self.taps) * settings.tap_width + LAST, len(VERDICTS)))

    def logits(self, picture: Tensor) -> Tensor:
        mean, spread = (picture.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_SPREAD))
        features = [(picture - mean) / spread]
        for stage in self.backbone:
            features.append(stage(features[-1]))
        tapped = [tap(stage / STAGE_SPREAD).relu() for tap, stage in zip(self.taps, features[3:], strict=False)]
        pooled = torch.cat([_mean(stage) for stage in (*tapped, features[-1])], dim=1)
        return self.head(self.dropout(pooled)).float()

    def forward(self, picture: Tensor) -> Tensor:
        return self.logits(picture).softmax(dim=1)[..., None, None]

    def start_from(self, source: str) -> None:
        """Take the backbone from timm's weights: a file, or the name of a model on Hugging Face."""
        try:
            from huggingface_hub import hf_hub_download

            path = source if Path(source).is_file() else hf_hub_download(source, "model.safetensors")
            theirs = safetensors.torch.load_file(path)
            layers = sorted({key.rpartition(".")[0] for key in theirs if key.startswith(_BACKBONE)}, key=_running_order)
            ours = [layer for layer in self.backbone.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
            for layer, name in zip(ours, layers, strict=True):
                layer.load_state_dict({key: theirs[f"{name}.{key}"] for key in layer.state_dict()})
        except Exception as error:  # from the network, the hub or the file
            raise WeatherfixError(
                f"{source}: cannot start from these weights ({describe(error)}); fine-tune with --init detector"
            ) from error


_BACKBONE = ("conv_stem", "bn1", "blocks")


def _running_order(name: str) -> tuple[object, ...]:
    """`name` is as in `blocks.2.0.se.conv_reduce`."""
    *_, stage, block, part = ["", "", *name.split(".")[:4]]
    first_block = ["conv_dw", "bn1", "conv_pw", "bn2"]  # which does not widen first
    return stage, block, (first_block if stage == "0" else PARTS).index(part), name.endswith("expand")
