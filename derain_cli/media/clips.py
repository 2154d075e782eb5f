"""A clip is a video file or a folder of photos. Only a video needs PyAV.

for rgb in open_clip(path).pictures(): ...
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import cv2
import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_sequence

if TYPE_CHECKING:
    from derain_cli.media.video_reader import VideoReader


class ClipFrame(Protocol):
    @property
    def index(self) -> int: ...

    def rgb(self) -> np.ndarray:
        """Upright and 8-bit."""

    def thumbnail(self, side: int) -> np.ndarray:
        """Grey and square."""


@dataclass(frozen=True)
class _Photo:
    index: int
    pixels: np.ndarray

    def rgb(self) -> np.ndarray:
        return self.pixels

    def thumbnail(self, side: int) -> np.ndarray:
        return cv2.resize(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), (side, side), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Clip:
    path: Path
    files: list[Path]  # the video, or the photos in order
    span: range  # the numbers of its frames
    video: "VideoReader | None" = None

    @cached_property
    def size(self) -> tuple[int, ...]:
        """Upright height and width."""
        return next(self.pictures()).shape[:2]

    def frames(self) -> Iterator[ClipFrame]:
        """All of one size. A video's are converted to RGB only when asked."""
        return self.video.frames() if self.video else self._photos()

    def pictures(self) -> Iterator[np.ndarray]:
        """Each frame as upright 8-bit RGB."""
        return (frame.rgb() for frame in self.frames())

    def _photos(self) -> Iterator[ClipFrame]:
        shape = None
        for index, path in enumerate(self.files):
            rgb = read_rgb(path)
            shape = shape or rgb.shape
            require_same_size(path, rgb.shape, self.files[0], shape)
            yield _Photo(index, rgb)


@dataclass
class Tally:
    """Counts frames for a progress bar."""

    report: Callable[[int, int], None]
    total: int
    done: int = 0

    def counted[T](self, frames: Iterable[T]) -> Iterator[T]:
        for frame in frames:
            yield frame
            self.done += 1
            self.report(self.done, self.total)


def open_clip(path: Path, start: float = 0, duration: float | None = None) -> Clip:
    """`start` and `duration`, in seconds, choose a part of a video. A folder has no clock, so it comes whole."""
    if path.is_dir():
        photos = list_sequence(path)
        return Clip(path, photos, range(len(photos)))
    from derain_cli.media.video_reader import VideoReader

    video = VideoReader(path, start, duration)
    return Clip(path, [path], video.span, video)


def with_results[T, R](stream: Callable[[Iterator[T]], Iterable[R]], frames: Iterable[T]) -> Iterator[tuple[T, R]]:
    """Each frame with what `stream` makes of it. Only the frames by which `stream` lags are held."""
    waiting: deque[T] = deque()  # itertools.tee would free them only in blocks of 57

    def noted() -> Iterator[T]:
        for frame in frames:
            waiting.append(frame)
            yield frame

    return ((waiting.popleft(), result) for result in stream(noted()))


def name_of(path: Path) -> str:
    """A file's name without its extension, or a folder's whole name, even if it was given as `.`."""
    return Path(os.path.abspath(path)).name if path.is_dir() else path.stem  # noqa: PTH100  (a link keeps its name)


def require_same_size(path: Path, shape: tuple[int, ...], other: Path, other_shape: tuple[int, ...]) -> None:
    if shape != other_shape:
        sizes = [f"{width}×{height}" for height, width, *_ in (shape, other_shape)]
        raise WeatherfixError(f"{path}: is {sizes[0]}, but {other} is {sizes[1]}; they must be one size")
