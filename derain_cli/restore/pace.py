"""How fast a clip's frames are restored."""

import time
from collections.abc import Callable

Advance = Callable[[float | None, float], None]  # the share of the file that is done, if known, and frames a second


class Pace:
    def __init__(self, advance: Advance) -> None:
        self.advance, self.frames, self.started = advance, 0, time.perf_counter()

    def restart(self) -> None:
        self.frames, self.started = 0, time.perf_counter()

    def count_frame(self, share: float | None) -> None:
        self.frames += 1
        self.advance(share, self.frames / (time.perf_counter() - self.started))
