"""Cutting a clip into windows of frames, each within one shot."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from derain_cli.media.video_reader import Frame, VideoReader
from derain_cli.motion.shots import THUMBNAIL_SIDE, change_between, is_cut

FEWEST_FRAMES = 12
MOST_FRAMES = 64
MOST_PIXELS = MOST_FRAMES * 1920 * 1080  # larger frames get shorter windows, which bounds memory


@dataclass(frozen=True)
class Window:
    frames: list[Frame]
    borrowed: int  # leading frames that belong to the window before, lent because this one is short

    @property
    def own(self) -> list[Frame]:
        return self.frames[self.borrowed :]


def first_cut(changes: list[float]) -> int | None:
    return next((index for index in range(1, len(changes)) if is_cut(changes, index)), None)


def _with_changes(reader: VideoReader) -> Iterator[tuple[Frame, float]]:
    before = None
    for frame in reader.frames():
        thumbnail = frame.thumbnail(THUMBNAIL_SIDE)
        yield frame, 0.0 if before is None else change_between(before, thumbnail)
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
