"""Cutting a clip into windows of frames, each within one shot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from derain_cli.media.clips import Clip, ClipFrame
from derain_cli.motion.shots import THUMBNAIL_SIDE, change_between, is_cut

FEWEST_FRAMES = 12
MOST_FRAMES = 64
MOST_PIXELS = MOST_FRAMES * 1920 * 1080  # larger frames get shorter windows, which bounds memory


@dataclass(frozen=True)
class Window:
    frames: list[ClipFrame]
    borrowed: int  # leading frames that belong to the window before, lent because this one is short

    @property
    def own(self) -> list[ClipFrame]:
        return self.frames[self.borrowed :]

    @property
    def span(self) -> range:
        """The numbers of its own frames."""
        return range(self.own[0].index, self.own[-1].index + 1)


def first_cut(changes: list[float]) -> int | None:
    return next((index for index in range(1, len(changes)) if is_cut(changes, index)), None)


def _with_changes(clip: Clip) -> Iterator[tuple[ClipFrame, float]]:
    before = None
    for frame in clip.frames():
        thumbnail = frame.thumbnail(THUMBNAIL_SIDE)
        yield frame, 0.0 if before is None else change_between(before, thumbnail)
        before = thumbnail


def _even_length(left: int, longest: int) -> int:
    """Even lengths leave no stub at the end. A window runs over `longest` rather than be too short to fit."""
    count = max(1, min(math.ceil(left / longest), left // FEWEST_FRAMES))
    return math.ceil(left / count)


def windows(clip: Clip) -> Iterator[Window]:
    """Every frame belongs to exactly one window."""
    longest = MOST_PIXELS // math.prod(clip.size)
    longest = min(MOST_FRAMES, max(FEWEST_FRAMES, longest))
    source, left = _with_changes(clip), len(clip.span)
    waiting: list[tuple[ClipFrame, float]] = []
    lendable: list[ClipFrame] = []
    while True:
        length = _even_length(left, longest) if left > 0 else longest
        waiting += islice(source, max(0, length + 1 - len(waiting)))  # one more shows a cut at the very end
        if not waiting:
            return
        cut = first_cut([change for _, change in waiting])
        frames = [frame for frame, _ in waiting[: cut or length]]
        del waiting[: len(frames)]
        left -= len(frames)
        borrowed = lendable[len(frames) :]
        yield Window(borrowed + frames, len(borrowed))
        lendable = [] if cut else (borrowed + frames)[-(longest // 2 + FEWEST_FRAMES // 2) :]
