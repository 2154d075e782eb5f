"""Failures that the user can act on. A message is one line: the file, the cause and what to do."""

import re

_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|(not enough|insufficient) memory|bad_alloc", re.I)


class WeatherfixError(Exception):
    """Something failed (exit status 1)."""


class UsageError(WeatherfixError):
    """The request itself is wrong (exit status 2)."""


def is_out_of_memory(error: BaseException) -> bool:
    """torch's CPU and MPS allocators, and OpenCV, say so only in their messages."""
    return isinstance(error, MemoryError) or (
        not isinstance(error, WeatherfixError | OSError) and bool(_OUT_OF_MEMORY.search(str(error)))
    )


def describe(error: Exception) -> str:
    """One line for an error of ours, of the operating system or of a library."""
    if is_out_of_memory(error):
        return "out of memory; close other programs, or use smaller pictures"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, WeatherfixError) else " ".join(str(error).split()) or type(error).__name__
