"""From a backend to restored pictures. `restore`, `eval`, `train`'s validation and `--explain` all come here."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from derain_cli.backends.backend import Backend
from derain_cli.parallel import chunks, core_count, map_ahead
from derain_cli.restore.coarse_to_fine import coarse_to_fine
from derain_cli.restore.in_time import restore_in_time
from derain_cli.restore.tiling import Tiler

MOST_AT_ONCE = 5  # each holds a picture in memory


def pictures_at_once() -> int:
    """Enough to keep the cores busy while some pictures are read, written or resized."""
    return min(MOST_AT_ONCE, core_count() + 1)


class Pipeline:
    """Pictures are contiguous RGB arrays. Several threads may share one pipeline."""

    def __init__(self, backend: Backend, tile: int | None = None) -> None:
        self.spec, self.tiled = backend.spec, Tiler(backend, tile)

    def pictures(self, pictures: list[np.ndarray]) -> list[np.ndarray]:
        """Restore pictures of one size, each on its own."""
        if self.spec.uses_time:
            return [restored for picture in pictures for restored in self.clip([picture])]
        return coarse_to_fine(self.tiled, pictures, self.spec.coarse_above)

    def clip(self, frames: Iterable[np.ndarray], for_lone_frames: "Pipeline | None" = None) -> Iterator[np.ndarray]:
        """Restore consecutive frames, a few behind their source."""
        if self.spec.uses_time:
            photo_model = for_lone_frames.pictures if for_lone_frames else None
            yield from restore_in_time(frames, self.tiled, photo_model, min(MOST_AT_ONCE, core_count()))
            return
        for (height, width, _), alike in groupby(frames, np.shape):
            batches = chunks(alike, max(1, self.tiled.batch_pixels // (height * width)))
            for restored in map_ahead(self.pictures, batches, pictures_at_once()):
                yield from restored
