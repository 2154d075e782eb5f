"""Cutting a clip into windows of frames, each within one shot."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from derain_cli.media.video_reader import Frame, VideoReader

FEWEST_FRAMES = 12
MOST_FRAMES = 64
MOST_PIXELS = MOST_FRAMES * 1920 * 1080  # larger frames get shorter windows, which bounds memory
THUMBNAIL_SIDE = 48


@dataclass(frozen=True)
class Window:
    frames: list[Frame]
    borrowed: int  # leading frames that belong to the window before, lent because this one is short

    @property
    def own(self) -> list[Frame]:
        return self.frames[self.borrowed :]


def _change(before: np.ndarray, after: np.ndarray) -> float:
    """How much most of the picture changed, exposure aside. Flakes and passers-by change only a part."""
    before, after = before + 1.0, after + 1.0
    return float(np.percentile(np.abs(after - before * np.median(after / before)), 75))


def first_cut(changes: list[float]) -> int | None:
    """The first frame after frame 0 whose change stands far out from those around it."""
    for index in range(1, len(changes)):
        around = changes[max(0, index - 4) : index] + changes[index + 1 : index + 5]
        if changes[index] > 2 + 4 * np.median(around):
            return index
    return None


def _with_changes(reader: VideoReader) -> Iterator[tuple[Frame, float]]:
    before = None
    for frame in reader.frames():
        thumbnail = frame.thumbnail(THUMBNAIL_SIDE)
        yield frame, 0.0 if before is None else _change(before, thumbnail)
        before = thumbnail


def windows(reader: VideoReader) -> Iterator[Window]:
    """Every frame belongs to exactly one window."""
    longest = MOST_PIXELS // (reader.first_frame.width * reader.first_frame.height)
    longest = min(MOST_FRAMES, max(FEWEST_FRAMES, longest))
    source, left = _with_changes(reader), len(reader.span)
    waiting: list[tuple[Frame, float]] = []
    lendable: list[Frame] = []
    while True:
        length = -(-left // -(-left // longest)) if left > 0 else longest  # even lengths leave no stub at the end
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
