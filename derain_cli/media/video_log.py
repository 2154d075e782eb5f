"""FFmpeg's log, which tells some things that PyAV does not."""

from collections.abc import Iterator
from contextlib import contextmanager

import av.logging


@contextmanager
def captured_log(level: int) -> Iterator[list[tuple[int, str, str]]]:
    """The level, source and text of each message of this thread."""
    usual, skipping = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(level)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as messages:
            yield messages
    finally:
        av.logging.set_level(usual)
        av.logging.set_skip_repeated(skipping)
