"""Standard input and output, which may be closed, or be a file in disguise."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from derain_cli.errors import WeatherfixError

HEAD_LENGTH = 1024  # enough to tell any format


def standard_stream(stream: TextIO | None, direction: str) -> TextIO:
    if stream is None:
        raise WeatherfixError(f"standard {direction}: is closed; connect it to a file or a pipe")
    return stream


def descriptors(stream: TextIO) -> list[int]:
    """Its descriptor, unless it is a stand-in such as a notebook's."""
    try:
        return [stream.fileno()]
    except OSError:
        return []


class StandardInput:
    """Its first bytes are read at once, to tell what it carries. Reading still begins with them."""

    def __init__(self) -> None:
        self._buffer: Any = standard_stream(sys.stdin, "input").buffer
        self.head = self._unread = self._buffer.read(HEAD_LENGTH)

    def read_all(self) -> bytes:
        """Which can be read again."""
        self._unread += self._buffer.read()
        return self._unread

    def read_some(self, most: int) -> bytes:
        """Whatever has arrived, so that a slow source is not waited for. Empty at the end."""
        data, self._unread = self._unread[:most], self._unread[most:]
        return data or self._buffer.read1(most)


@contextmanager
def writing_stdout() -> Iterator[TextIO]:
    """Flushed at the end, so that a failure shows here and by name."""
    stdout = standard_stream(sys.stdout, "output")
    try:
        yield stdout
        stdout.flush()
    except OSError as error:
        raise WeatherfixError(f"standard output: {error.strerror}; send it to a file that has room") from error
