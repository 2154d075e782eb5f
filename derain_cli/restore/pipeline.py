"""From a backend to restored pictures. `restore`, `eval`, `train`'s validation and `--explain` all come here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from derain_cli.backends.backend import Backend
from derain_cli.models.guide import evidence
from derain_cli.parallel import chunks, core_count, map_ahead
from derain_cli.restore.coarse_to_fine import coarse_to_fine
from derain_cli.restore.detection import Verdict
from derain_cli.restore.guided import restore_guided
from derain_cli.restore.in_time import Judged, PhotoModel, Wanted, restore_in_time
from derain_cli.restore.tiling import Tiler

MOST_AT_ONCE = 5  # each holds a picture in memory
EVEN_ODDS = Verdict((0.5, 0.25, 0.25))

Judge = Callable[[np.ndarray], Verdict]


def pictures_at_once() -> int:
    """Enough to keep the cores busy while some pictures are read, written or resized."""
    return min(MOST_AT_ONCE, core_count() + 1)


class Pipeline:
    """Pictures are contiguous RGB arrays. Several threads may share one pipeline."""

    def __init__(self, backend: Backend, tile: int | None = None, judge: Judge | None = None) -> None:
        self.spec, self.tiled, self.judge = backend.spec, Tiler(backend, tile), judge

    def pictures(
        self, pictures: list[np.ndarray], verdicts: Sequence[Verdict] = (), wanted: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Restore pictures of one size, each on its own. Work is skipped where the map `wanted` is zero.

        A guided model needs a verdict on each. Those not given come from `judge`; without one, the odds are even.
        """
        if self.spec.uses_time:
            return [restored for picture in pictures for restored in self._alone(picture, wanted)]
        if not self.spec.guided:
            return coarse_to_fine(self.tiled, pictures, self.spec.coarse_above, wanted)
        verdicts = verdicts or [self.judge(picture) if self.judge else EVEN_ODDS for picture in pictures]
        return restore_guided(self.tiled, pictures, [evidence(verdict.log_odds) for verdict in verdicts], wanted)

    def judged_pictures(self, judged: list[Judged], wanted: Wanted) -> list[np.ndarray]:
        """All have a verdict, or none has."""
        pictures = [rgb for rgb, _ in judged]
        return self.pictures(pictures, [verdict for _, verdict in judged if verdict], wanted(pictures[0]))

    def clip(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Restore consecutive frames, a few behind their source."""
        return self.judged_clip(((rgb, None) for rgb in frames), None, lambda rgb: None)

    def judged_clip(
        self, frames: Iterable[Judged], for_lone_frames: PhotoModel | None, wanted: Wanted
    ) -> Iterator[np.ndarray]:
        if self.spec.uses_time:
            yield from restore_in_time(frames, self.tiled, for_lone_frames, wanted, min(MOST_AT_ONCE, core_count()))
            return
        for (height, width, _), alike in groupby(frames, lambda judged: judged[0].shape):
            batches = chunks(alike, max(1, self.tiled.batch_pixels // (height * width)))
            for restored in map_ahead(partial(self.judged_pictures, wanted=wanted), batches, pictures_at_once()):
                yield from restored

    def _alone(self, picture: np.ndarray, wanted: np.ndarray | None) -> Iterator[np.ndarray]:
        return self.judged_clip([(picture, None)], None, lambda rgb: wanted)
