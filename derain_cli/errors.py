"""Failures that the user can act on. A message is one line: the file, the cause and what to do."""


class WeatherfixError(Exception):
    """Something failed (exit status 1)."""


class UsageError(WeatherfixError):
    """The request itself is wrong (exit status 2)."""


def describe(error: Exception) -> str:
    """One line for an error of ours, of the operating system or of a library."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, WeatherfixError) else " ".join(str(error).split()) or type(error).__name__
