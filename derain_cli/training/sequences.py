"""Drawing samples for a model that uses time: short shots, seen through the very code that `restore` runs."""

from functools import cache

import numpy as np
from numpy.random import Generator

from derain_cli.models.spec import Spec
from derain_cli.motion.candidates import FRAMES_BEFORE, GROUP, Group, View
from derain_cli.motion.planes import BLOCK_CHANNELS, mirrored_channels, to_blocks, to_planes
from derain_cli.training.recipe import Recipe
from derain_cli.training.samples import Example, Samples
from derain_cli.training.sources import Sources
from derain_cli.training.takes import LENGTH, NOW, Takes

FRAMES_PER_TAKE = 3
SURROUND = 80  # the flow needs to see more than a patch
PATCHES_PER_EXAMPLE = 4
PLACE_SHARES = [0.66, 0.12, 0.1, 0.05, 0.07]


def _shot_and_group(rng: Generator) -> tuple[range, range]:
    """Mostly the middle of a long shot, but also its start, its end, a very short one and a lone frame."""
    first, place = FRAMES_BEFORE, rng.choice(["middle", "start", "near start", "end", "short"], p=PLACE_SHARES)
    members = range(first, first + (int(rng.integers(1, GROUP + 1)) if place == "end" else GROUP))
    if place == "short":
        members = range(NOW, NOW + rng.choice([1, 1, 1, 1, 2, 3]))
        return members, members
    start = {"start": first, "near start": first - GROUP * int(rng.integers(1, 3))}.get(place, 0)
    return range(start, members.stop if place == "end" else LENGTH), members


class Sequences(Samples):
    """A sample is a patch of a frame's blocks. The stock is of takes, each of which costs as much as a step."""

    FIRST_STOCK, STOCK, SAMPLES_PER_ITEM = 100, 800, 32
    TARGET_CHANNELS = BLOCK_CHANNELS

    def __init__(self, sources: Sources, recipe: Recipe, spec: Spec, seed: int, workers: int = 1) -> None:
        super().__init__(sources, recipe, spec, seed, workers)
        self.takes = Takes(sources, recipe, spec.kind, recipe.data.patch + SURROUND)

    def _make(self, rng: Generator) -> np.ndarray:
        take, (shot, members) = self.takes.draw(rng), _shot_and_group(rng)
        group = Group(cache(lambda time: View.of(take(time)[0])), shot, members)
        chosen = rng.permutation(members)[:FRAMES_PER_TAKE].tolist()
        return np.stack([np.dstack([group.blocks(time), to_blocks([to_planes(take(time)[1])])]) for time in chosen])

    def _batch(self, rng: Generator) -> list[np.ndarray]:
        return [self._patch(self._from_stock(rng), rng) for _ in range(self.recipe.data.batch)]

    def _patch(self, frames: np.ndarray, rng: Generator) -> np.ndarray:
        blocks, side = frames[rng.integers(len(frames))], self.recipe.data.patch // 2
        top, left = rng.integers(len(blocks) - side + 1, size=2)
        patch = blocks[top : top + side, left : left + side]
        return np.take(patch[:, ::-1], mirrored_channels(patch.shape[2]), axis=2) if rng.random() < 0.5 else patch

    def mirrored_channels(self, count: int) -> np.ndarray:
        return mirrored_channels(count)

    def examples(self, patches: int) -> list[Example]:
        count, times = -(-patches // PATCHES_PER_EXAMPLE), range(NOW - GROUP, NOW + GROUP)
        takes = (self.takes.draw(np.random.default_rng([self.seed, 2, number])) for number in range(count))
        return [([take(time)[0] for time in times], [take(time)[1] for time in times]) for take in takes]
