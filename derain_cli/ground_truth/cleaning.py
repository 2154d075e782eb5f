"""Going through a clip for its targets: fitted where a window allows, and from the video model elsewhere."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from typing import TYPE_CHECKING, cast

import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.ground_truth.band_pass import BandPass
from derain_cli.ground_truth.choice import Listed, Spread, evenly
from derain_cli.ground_truth.targets import Targets
from derain_cli.ground_truth.windows import Window, windows
from derain_cli.media.clips import Clip, ClipFrame, Tally, with_results
from derain_cli.models.registry import DEFAULT_VIDEO_MODEL, REGISTRY
from derain_cli.motion.alignment import Unusable
from derain_cli.parallel import map_ahead

if TYPE_CHECKING:
    from derain_cli.media.video_reader import Frame
    from derain_cli.media.video_writer import VideoWriter
    from derain_cli.restore.restorer import Restorer

# What the model is shown around a chosen frame. It could look further back, but it restores every frame on the way.
LEAD_IN, LEAD_OUT = 12, REGISTRY[DEFAULT_VIDEO_MODEL].context[1]

Choice = Spread | Listed


@dataclass(frozen=True)
class Cleaned:
    index: int
    frame: np.ndarray
    target: np.ndarray
    method: str


class Cleaner:
    """Gives one clip's pairs, and on the way writes all its frames to `video`.

    `band` selects the paper's method, which stays literal: the model does not stand in for it.
    """

    def __init__(self, clip: Clip, band: BandPass | None, video: "VideoWriter | None", tally: Tally) -> None:
        self.clip, self.band, self.video, self.tally = clip, band, video, tally
        self._to_write = video  # until the first pass has
        self.notes: list[str] = []
        self._unfit: dict[range, str] = {}  # with the reason
        self._taken: set[int] = set()

    def named(self, frames: list[int]) -> Iterator[Cleaned]:
        yield from self._fitted(Listed(frames))
        missing = sorted(set(frames) - self._taken)
        if missing and self.band:
            span = next(span for span in self._unfit if missing[0] in span)
            raise WeatherfixError(f"{self._refusal(span)}; choose other --frames, or drop --method paper")
        yield from self._from_model(missing)
        self._note_unfit()

    def spread(self, count: int) -> Iterator[Cleaned]:
        """A fit is nearer the truth, so the model gives only what the fitted windows have too few frames for."""
        yield from self._fitted(Spread(self.clip.span, count))
        # The last windows may have failed, after earlier ones were passed over.
        while len(self._taken) < count and (free := self._frames_left(unfit=False)):
            self.tally.total += len(self.clip.span)
            yield from self._fitted(Spread(free, count - len(self._taken)))
            if free == self._frames_left(unfit=False):  # the file lists frames that it does not hold
                break
        if not self.band:
            yield from self._from_model(evenly(self._frames_left(unfit=True), count - len(self._taken)))
        if not self._taken:
            raise WeatherfixError(
                f"{self._refusal(next(iter(self._unfit)))}. Film from a tripod, or drop --method paper"
            )
        self._note_unfit()
        if len(self._taken) < count:
            self.notes.append(f"{self.clip.path}: gave {len(self._taken)} of {count} frames")

    def _frames_left(self, unfit: bool) -> list[int]:
        in_unfit = set(chain.from_iterable(self._unfit))
        return [index for index in self.clip.span if index not in self._taken and (index in in_unfit) == unfit]

    def _refusal(self, span: range) -> str:
        return f"{self.clip.path}: frames {span.start} to {span.stop - 1} cannot be fitted: {self._unfit[span]}"

    def _note_unfit(self) -> None:
        for span in sorted(self._unfit, key=lambda span: span.start):
            if self.band:
                outcome = "; the video has them unchanged" if self.video else ""
            else:
                used = self.video or not self._taken.isdisjoint(span)
                outcome = f"; the {DEFAULT_VIDEO_MODEL} model cleaned them instead" if used else ""
            self.notes.append(self._refusal(span) + outcome)

    def _fitted(self, choice: Choice) -> Iterator[Cleaned]:
        """One pass over the clip."""
        coming = windows(self.clip)
        found: list[tuple[Window, Targets]] = []  # popped, so that two fits are never in memory together

        def until_a_fit() -> Iterator[ClipFrame]:
            for window in coming:
                try:
                    if self._to_write or choice.wants(window.span):
                        found.append((window, Targets(window.frames, self.band)))
                        return
                except Unusable as reason:
                    self._unfit[window.span] = str(reason)
                yield from window.own

        while True:
            # Neighbouring windows without a fit go through the model as one run, so that no seam shows between them.
            self._pass_on(self.tally.counted(until_a_fit()))
            if not found:
                break
            yield from self._take(*found.pop(), choice)
        self._to_write = None

    def _take(self, window: Window, targets: Targets, choice: Choice) -> Iterator[Cleaned]:
        first = window.frames[0].index
        chosen = choice.choose(window.span, lambda index: targets.score(index - first))
        self._taken.update(chosen)
        needed = window.span if self._to_write else chosen
        pairs = map_ahead(lambda index: targets.pair(index - first), needed)
        for frame in self.tally.counted(window.own):
            if frame.index in needed:
                before, after = next(pairs)
                self._write(frame, before, after)
                if frame.index in chosen:
                    yield Cleaned(frame.index, before, after, "paper" if self.band else "robust")

    def _pass_on(self, frames: Iterator[ClipFrame]) -> None:
        """Use up frames that have no fit."""
        for first in frames:
            if self._to_write:  # this takes all the rest, and loads the model only if there is a first
                for restored in self._restored(chain([first], frames)):
                    self._write(*restored)

    def _write(self, frame: ClipFrame, before: np.ndarray, after: np.ndarray) -> None:
        if self._to_write:
            self._to_write.write(cast("Frame", frame), before, after)

    def _from_model(self, chosen: list[int]) -> Iterator[Cleaned]:
        if not chosen:
            return
        shown = {index + offset for index in chosen for offset in range(-LEAD_IN, LEAD_OUT + 1)}
        self.tally.total += len(self.clip.span)
        for is_shown, run in groupby(self.tally.counted(self.clip.frames()), lambda frame: frame.index in shown):
            for frame, before, after in self._restored(run) if is_shown else ():
                if frame.index in chosen:
                    self._taken.add(frame.index)
                    yield Cleaned(frame.index, before, after, DEFAULT_VIDEO_MODEL)
                if frame.index + LEAD_OUT + 1 not in shown:  # the run's last chosen frame
                    break

    def _restored(self, frames: Iterable[ClipFrame]) -> Iterator[tuple[ClipFrame, np.ndarray, np.ndarray]]:
        """Each frame, its pixels, and what the model makes of them. Under the paper's method they stay as they are."""

        def stream(read: Iterator[tuple[ClipFrame, np.ndarray]]) -> Iterator[np.ndarray]:
            pictures = (rgb for _, rgb in read)
            return pictures if self.band else self._restorer.stream(pictures)

        for (frame, before), after in with_results(stream, ((frame, frame.rgb()) for frame in frames)):
            yield frame, before, after

    @cached_property
    def _restorer(self) -> "Restorer":
        from derain_cli.restore.restorer import Restorer  # slow to load, and most clips do without

        return Restorer(model=DEFAULT_VIDEO_MODEL)
