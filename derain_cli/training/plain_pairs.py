"""Patches as the papers take them."""

import numpy as np
from numpy.random import Generator

from derain_cli.training.patches import Patches


class PlainPairs(Patches):
    """Squares cut from the pairs at random, and in no way changed."""

    def _batch(self, rng: Generator) -> list[np.ndarray]:
        return [self._cut(rng) for _ in range(self.recipe.data.batch)]

    def _cut(self, rng: Generator) -> np.ndarray:
        pair = self.sources.pairs.draw(rng)
        top, left = (rng.integers(length - self.side + 1) for length in pair[0].shape[:2])
        return np.dstack([picture[top : top + self.side, left : left + self.side] for picture in pair])
