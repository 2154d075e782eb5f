"""Standard input and output, which may be closed, or be a file in disguise."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from derain_cli.errors import WeatherfixError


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


@contextmanager
def writing_stdout() -> Iterator[TextIO]:
    """Flushed at the end, so that a failure shows here and by name."""
    stdout = standard_stream(sys.stdout, "output")
    try:
        yield stdout
        stdout.flush()
    except OSError as error:
        raise WeatherfixError(f"standard output: {error.strerror}; send it to a file that has room") from error
