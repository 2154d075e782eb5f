"""Deciding, as a clip streams by, which of its frames become pairs."""

from collections.abc import Callable


class Spread:
    """Cuts the clip into `count` even stretches and takes the best frame near the middle of each."""

    def __init__(self, span: range, count: int) -> None:
        self.start, self.stop, self.left = span.start, span.stop, min(count, len(span))

    def _stretch(self) -> range:
        return range(self.start, self.start + max(1, (self.stop - self.start) // self.left))

    def wants(self, frames: range) -> bool:
        return self.left > 0 and self.start + len(self._stretch()) // 2 < frames.stop

    def choose(self, frames: range, score: Callable[[int], float]) -> list[int]:
        chosen = []
        while self.wants(frames):
            if self._stretch().stop <= frames.start:  # it was unusable, so spread what is left over the rest
                self.start = frames.start
            stretch = self._stretch()
            rim = len(stretch) // 5  # keeps the choices of adjacent stretches apart
            candidates = [index for index in stretch if index in frames]
            inner = [index for index in candidates if stretch.start + rim <= index < stretch.stop - rim]
            chosen.append(max(inner or candidates, key=score))
            self.start, self.left = stretch.stop, self.left - 1
        return chosen


class Listed:
    """Takes the frames that the user named."""

    def __init__(self, frames: list[int]) -> None:
        self.frames = set(frames)

    def wants(self, frames: range) -> bool:
        return not self.frames.isdisjoint(frames)

    def choose(self, frames: range, score: Callable[[int], float]) -> list[int]:
        return sorted(self.frames.intersection(frames))
