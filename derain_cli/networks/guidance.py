"""Letting a photo network see the whole scene, through a guide at a quarter of the picture's size."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from derain_cli.models.guide import CHANNELS, LARGENESS_PER_STEP, LEAST_LARGENESS, LEAST_REDUCED_SIDE, STEP, largeness
from derain_cli.networks.network import AnySize, blurred, centred, conv, damped

CONTRAST = 12  # changes of a few levels matter as much as large ones


def own_guide(network: nn.Module, size_multiple: int, picture: Tensor, facts: Tensor | None = None) -> Tensor:
    """A guide from one coarse pass of `network`. `facts` are its last two channels; without them the odds are even."""
    reduced = functional.avg_pool2d(picture, STEP)
    if facts is None:
        facts = torch.zeros_like(reduced[:, :2])
        facts[:, 1] = largeness(picture[0, 0].numel()) * (min(reduced.shape[2:]) >= LEAST_REDUCED_SIDE)
    with torch.no_grad():
        smaller = facts[:, 1:] - LARGENESS_PER_STEP
        size = smaller.clamp(min=LEAST_LARGENESS) * (smaller > 0)
        alone = torch.cat([0 * reduced, facts[:, :1], size], dim=1)[..., ::STEP, ::STEP]
        change = AnySize(network, size_multiple)(reduced, alone).clamp(0, 1) - reduced
    return torch.cat([change * (facts[:, 1:] > 0), facts], dim=1)


def with_guide(network: Any, samples: Tensor) -> tuple[Tensor, Tensor | None]:
    """Split training samples, whose channels after the picture's are the last two of its guide."""
    if samples.shape[1] == 3:
        return samples, None
    picture = samples[:, :3].clone()  # without gaps, and in the same order in memory
    evidence, size = samples[:, 3:, ::STEP, ::STEP].chunk(2, dim=1)
    return picture, own_guide(network, network.size_multiple, picture, torch.cat([2 * evidence - 1, size], dim=1))


class Merge(nn.Module):
    """Decides, place by place, how much of the fine pass's change to keep, and how far to follow the coarse one."""

    WIDTH = 16
    GAIN = 4
    RAMP = 0.3  # of largeness, up to 0.8 MP: a small picture's weather is lost in its reduced copy

    def __init__(self) -> None:
        super().__init__()
        first, second = conv(7 + CHANNELS, self.WIDTH), conv(self.WIDTH, self.WIDTH)
        self.judge = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), damped(conv(self.WIDTH, 2), 0))
        self.reduce, self.enlarge = nn.AvgPool2d(STEP), nn.Upsample(scale_factor=STEP, mode="bilinear")

    @torch.no_grad()
    def forget_following(self) -> None:
        """Follow the coarse pass as an untrained merge does."""
        for weight in self.judge[-1].parameters():
            weight[1] = 0

    def forward(self, picture: Tensor, restored: Tensor, guide: Tensor) -> Tensor:
        change = restored - picture
        reduced, fine = self.reduce(picture), self.reduce(change)
        coarse, evidence, size = guide[:, :3], guide[:, 3:4], guide[:, 4:]
        surplus = (coarse.abs() - fine.abs()).sum(dim=1, keepdim=True)
        missed = torch.tanh(blurred(surplus, 5) * CONTRAST)
        shown_fine, shown_coarse = torch.tanh(fine * CONTRAST), torch.tanh(coarse * CONTRAST)
        seen = torch.cat([centred(reduced), shown_fine, missed, shown_coarse, evidence, size], dim=1)
        logits = self.judge(seen).float() * self.GAIN
        # Untrained, it keeps the fine pass unless the scene speaks against weather, and mends large pictures' misses.
        keep = torch.sigmoid(logits[:, :1] + 7 * evidence + 5)
        follow = torch.sigmoid(logits[:, 1:] + 4 * missed + 5 * size - 5)
        follow = follow * ((size - LEAST_LARGENESS) / self.RAMP).clamp(0, 1)
        return picture + change * self.enlarge(keep) + self.enlarge(follow * (coarse - keep * fine))
