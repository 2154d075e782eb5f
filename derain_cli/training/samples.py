"""What the loop asks of a model's training data."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from derain_cli.errors import UsageError
from derain_cli.models.spec import Spec
from derain_cli.training.recipe import Recipe
from derain_cli.training.sources import Sources

Example = tuple[list[np.ndarray], list[np.ndarray]]  # consecutive frames, and their targets


def require_a_share[T](shares: dict[T, float]) -> None:
    if not any(shares.values()):
        raise UsageError("the recipe's [mix] gives no share to the data at hand; raise one of them")


def draw_by_share[T](shares: dict[T, float], count: int, rng: Generator) -> list[T]:
    keys, chances = list(shares), np.array(list(shares.values())) / sum(shares.values())
    return [keys[index] for index in rng.choice(len(keys), count, p=chances)]


class Samples(ABC):
    """A batch depends on its number, not on those before, so a run can resume exactly.

    What is costly to make serves many samples, from a stock that is renewed as the run goes on. Where `workers`
    processes make the batches in turn, each has a stock of its own, so that none repeats another.
    """

    FIRST_STOCK: int
    STOCK: int
    SAMPLES_PER_ITEM: int
    TARGET_CHANNELS: int

    def __init__(self, sources: Sources, recipe: Recipe, spec: Spec, seed: int, workers: int = 1) -> None:
        self.sources, self.recipe, self.spec, self.seed, self.workers = sources, recipe, spec, seed, workers
        self.stock, self.made = range(0), dict[int, np.ndarray]()

    def __getitem__(self, number: int) -> np.ndarray:
        """8-bit, of shape (batch, height, width, channels). The target's channels follow the input's."""
        turn, worker = divmod(number, self.workers)
        newest = turn * self.recipe.data.batch // self.SAMPLES_PER_ITEM + self.FIRST_STOCK
        self.stock = range(worker, newest * self.workers, self.workers)[-self.STOCK :]
        self.made = {key: item for key, item in self.made.items() if key in self.stock}
        return np.stack(self._batch(np.random.default_rng([self.seed, 0, number])))

    def _from_stock(self, rng: Generator) -> np.ndarray:
        number = self.stock[rng.integers(len(self.stock))]
        if number not in self.made:
            self.made[number] = self._make(np.random.default_rng([self.seed, 1, number]))
        return self.made[number]

    @abstractmethod
    def _make(self, rng: Generator) -> np.ndarray:
        """An item of the stock."""

    @abstractmethod
    def _batch(self, rng: Generator) -> list[np.ndarray]: ...

    @abstractmethod
    def examples(self, patches: int) -> list[Example]:
        """RGB pictures to validate on, worth about so many patches. They are the same on every call."""

    def mirrored_channels(self, count: int) -> np.ndarray:
        """The order that a sample's channels take when it is mirrored."""
        return np.arange(count)
