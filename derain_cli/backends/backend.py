"""What the pipeline asks of whatever runs a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.models.spec import Spec


class Backend(ABC):
    spec: Spec
    tile: int  # the side of the tiles that suit it
    batch = 0  # whole tiles that it would take at once
    at_once = 1  # calls that are worth overlapping

    @abstractmethod
    def __call__(self, tiles: Sequence[np.ndarray], guides: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
        """Run the network on (H, W, channels) arrays of one shape and type, and return that type.

        A guided network takes a float32 guide with each.
        Several threads may call at once. Raises MemoryError where smaller tiles might help.
        """


class NotFinite(WeatherfixError):
    def __init__(self, model: str) -> None:
        super().__init__(f"the result of {model} is not finite; try --precision float32, or other weights")
