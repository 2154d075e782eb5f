"""Letting a photo network see the whole scene, through a guide at a quarter of the picture's size."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from derain_cli.models.guide import CHANNELS, LEAST_REDUCED_SIDE, STEP
from derain_cli.networks.network import AnySize, centred, conv, damped

CONTRAST = 12  # changes of a few levels matter as much as large ones


def guide_features(guide: Tensor) -> Tensor:
    return torch.cat([torch.tanh(guide[:, :3] * CONTRAST), guide[:, 3:]], dim=1)


def own_guide(network: nn.Module, size_multiple: int, picture: Tensor, facts: Tensor | None = None) -> Tensor:
    """A guide from one coarse pass of `network`. `facts` are its last two channels; without them the odds are even."""
    reduced = functional.avg_pool2d(picture, STEP)
    if facts is None:
        facts = torch.zeros_like(reduced[:, :2])
        facts[:, 1] = min(reduced.shape[2:]) >= LEAST_REDUCED_SIDE
    with torch.no_grad():
        alone = torch.cat([0 * reduced, facts[:, :1], 0 * facts[:, 1:]], dim=1)[..., ::STEP, ::STEP]
        change = AnySize(network, size_multiple)(reduced, alone).clamp(0, 1) - reduced
    return torch.cat([change * facts[:, 1:], facts], dim=1)


def with_guide(network: Any, samples: Tensor) -> tuple[Tensor, Tensor | None]:
    """Split training samples, whose channels after the picture's are the last two of its guide."""
    if samples.shape[1] == 3:
        return samples, None
    picture = samples[:, :3].clone()  # without gaps, and in the same order in memory
    return picture, own_guide(network, network.size_multiple, picture, samples[:, 3:, ::STEP, ::STEP] * 2 - 1)


class Merge(nn.Module):
    """Decides, place by place, how much of the fine pass's change to keep, and how far to follow the coarse one."""

    WIDTH = 16
    GAIN = 4

    def __init__(self) -> None:
        super().__init__()
        first, second = conv(6 + CHANNELS, self.WIDTH), conv(self.WIDTH, self.WIDTH)
        self.judge = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), damped(conv(self.WIDTH, 2), 0))

    def forward(self, picture: Tensor, restored: Tensor, guide: Tensor) -> Tensor:
        change = restored - picture
        reduced, fine = functional.avg_pool2d(picture, STEP), functional.avg_pool2d(change, STEP)
        seen = torch.cat([centred(reduced), torch.tanh(fine * CONTRAST), guide_features(guide)], dim=1)
        logits = self.judge(seen).float() * self.GAIN
        # It starts by keeping the fine pass, unless the scene speaks strongly against weather.
        keep = torch.sigmoid(logits[:, :1] + (5 + 7 * guide[:, 3:4]))
        follow = torch.sigmoid(logits[:, 1:] - 2) * guide[:, 4:]
        return picture + change * _enlarged(keep) + _enlarged(follow * (guide[:, :3] - keep * fine))


def _enlarged(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=float(STEP), mode="bilinear")
