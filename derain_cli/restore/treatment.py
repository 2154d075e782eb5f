"""What is done to RGB arrays: judge, restore with the right model, and blend.

A verdict is None where the weather was not judged. An array that is left alone comes back as the same object.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import cv2
import numpy as np

from derain_cli.media.clips import with_results
from derain_cli.options import Kind
from derain_cli.restore.detection import Verdict
from derain_cli.restore.in_time import Judged
from derain_cli.restore.lineup import Lineup
from derain_cli.restore.mask import Mask
from derain_cli.restore.pipeline import Pipeline
from derain_cli.restore.shot_verdicts import judge_shots, thumbnail_of


@dataclass(frozen=True)
class Treatment:
    lineup: Lineup
    strength: float = 1
    mask: Mask | None = None

    def verdict_on(self, rgb: np.ndarray) -> Verdict | None:
        return self.lineup.detect(rgb) if self._judges else None

    def judged[T](
        self, frames: Iterable[T], rgb: Callable[[T], np.ndarray], thumbnail: Callable[[T], np.ndarray] | None = None
    ) -> Iterator[tuple[T, Verdict | None]]:
        """The consecutive frames of a clip. `thumbnail` is for those that are slow to turn into `rgb`."""
        if not self._judges:
            return ((frame, None) for frame in frames)
        thumbnail = thumbnail or (lambda frame: thumbnail_of(rgb(frame)))
        return judge_shots(frames, lambda frame: self.lineup.detect(rgb(frame)), thumbnail)

    def leaves_alone(self, verdict: Verdict | None) -> bool:
        return verdict.kind == "none" if verdict else self._is_masked_out

    def wanted(self, rgb: np.ndarray) -> np.ndarray | None:
        """The mask at this picture's size. Raises ValueError if it has other proportions."""
        return self.mask.fitted(*rgb.shape[:2]) if self.mask else None

    def pictures(self, judged: Sequence[Judged]) -> list[np.ndarray]:
        """Restore pictures of one size, each on its own."""
        return list(self._treated(judged, self.lineup.for_photos, self._as_photos))

    def clip(self, judged: Iterable[Judged]) -> Iterator[np.ndarray]:
        """Restore consecutive frames, a few behind their source."""
        return self._treated(
            judged, self.lineup.for_clips, lambda pipeline, run: pipeline.judged_clip(run, self._lone, self.wanted)
        )

    @property
    def _is_masked_out(self) -> bool:
        return bool(self.mask and self.mask.is_black)

    @property
    def _judges(self) -> bool:
        return self.lineup.is_auto and not self._is_masked_out

    def _kind(self, verdict: Verdict | None) -> Kind | None:
        return verdict.kind if verdict and verdict.kind != "none" else self.lineup.kind

    def _treated(
        self,
        judged: Iterable[Judged],
        pipeline_for: Callable[[Kind | None], Pipeline],
        restore: Callable[[Pipeline, Iterator[Judged]], Iterable[np.ndarray]],
    ) -> Iterator[np.ndarray]:
        def choose(item: Judged) -> Pipeline | None:
            rgb, verdict = item
            self.wanted(rgb)  # a mask that does not fit is an error whatever the weather
            return None if self.leaves_alone(verdict) or not self.strength else pipeline_for(self._kind(verdict))

        for pipeline, run in groupby(judged, choose):
            if pipeline is None:
                yield from (rgb for rgb, _ in run)
            else:
                for (before, _), after in with_results(partial(restore, pipeline), run):
                    yield self._blended(before, after)

    def _as_photos(self, pipeline: Pipeline, run: Iterator[Judged]) -> list[np.ndarray]:
        return pipeline.judged_pictures(list(run), self.wanted)

    def _lone(self, frames: list[np.ndarray], verdict: Verdict | None) -> list[np.ndarray]:
        """Restore a frame that has no neighbours, and its repeats."""
        verdict = verdict or self.lineup.detect(frames[0])
        kind = self.lineup.kind or self._kind(verdict)
        if kind is None:
            return [rgb.copy() for rgb in frames]
        return self.lineup.for_lone_frames(kind).pictures(frames, [verdict] * len(frames), self.wanted(frames[0]))

    def _blended(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        if self.strength < 1:
            after = cv2.addWeighted(after, self.strength, before, 1 - self.strength, 0)
        return self.mask.blend(before, after) if self.mask else after
