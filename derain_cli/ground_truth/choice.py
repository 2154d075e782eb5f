"""Deciding, as a clip streams by, which of its frames become pairs."""

from bisect import bisect_left
from collections.abc import Callable, Sequence


class Spread:
    """Cuts `among`, frame numbers in order, into `count` even stretches, and takes the best near each middle."""

    def __init__(self, among: Sequence[int], count: int) -> None:
        self.among, self.start, self.left = among, 0, min(count, len(among))

    def _places(self, frames: range) -> range:
        return range(bisect_left(self.among, frames.start), bisect_left(self.among, frames.stop))

    def _stretch(self) -> range:
        return range(self.start, self.start + max(1, (len(self.among) - self.start) // self.left))

    def wants(self, frames: range) -> bool:
        places = self._places(frames)
        return self.left > 0 and bool(places) and self.start + len(self._stretch()) // 2 < places.stop

    def choose(self, frames: range, score: Callable[[int], float]) -> list[int]:
        chosen, places = [], self._places(frames)
        while self.wants(frames):
            if self._stretch().stop <= places.start:  # it was unusable, so spread what is left over the rest
                self.start = places.start
            stretch = self._stretch()
            rim = len(stretch) // 5  # keeps the choices of adjacent stretches apart
            candidates = [place for place in stretch if place in places]
            inner = [place for place in candidates if stretch.start + rim <= place < stretch.stop - rim]
            chosen.append(max((self.among[place] for place in inner or candidates), key=score))
            self.start, self.left = stretch.stop, self.left - 1
        return chosen


def evenly(among: Sequence[int], count: int) -> list[int]:
    """The middles of `count` even stretches."""
    count = min(count, len(among))
    return [among[(2 * step + 1) * len(among) // (2 * count)] for step in range(count)]


class Listed:
    """Takes the frames that the user named."""

    def __init__(self, frames: list[int]) -> None:
        self.frames = set(frames)

    def wants(self, frames: range) -> bool:
        return not self.frames.isdisjoint(frames)

    def choose(self, frames: range, score: Callable[[int], float]) -> list[int]:
        return sorted(self.frames.intersection(frames))
