"""Finding the files in a folder."""

import re
import stat
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from derain_cli.errors import WeatherfixError
from derain_cli.media.files import IMAGE_FORMATS, MEDIA_SUFFIXES

REPORT_PICTURES = "weatherfix-report-*.jpg"


class Found(NamedTuple):
    path: Path
    is_folder: bool = False
    problem: str | None = None  # why it cannot be read


def examine(path: Path) -> Found:
    """Without opening it, which for a pipe would wait for ever."""
    try:
        mode = path.stat().st_mode
    except OSError as error:
        return _unreadable(path, error)
    if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
        return Found(path, stat.S_ISDIR(mode))
    return Found(path, problem=f"{path}: is a pipe or device, not a file; move it away")


def _unreadable(path: Path, error: OSError, is_folder: bool = False) -> Found:
    remedy = "get permission to read it" if isinstance(error, PermissionError) else "check the name, or its link"
    return Found(path, is_folder, f"{path}: {error.strerror}; {remedy}")


def walk(folder: Path, enter: Callable[[Path], bool]) -> Iterator[Found]:
    """The folder's files in order, and whatever could be a photo, a video or a folder but cannot be read.

    Hidden names, a report's pictures and links to folders are passed over. `enter` chooses among the subfolders.
    """
    try:
        paths = sorted(path for path in folder.iterdir() if not _is_passed_over(path.name))
    except OSError as error:
        yield _unreadable(folder, error, is_folder=True)
        return
    for found in map(examine, paths):
        if found.is_folder:
            if not found.path.is_symlink() and enter(found.path):
                yield from walk(found.path, enter)
        elif not found.problem or found.path.suffix.lower() in MEDIA_SUFFIXES or _may_be_folder(found.path):
            yield found


def _is_passed_over(name: str) -> bool:
    return name.startswith(".") or fnmatchcase(name, REPORT_PICTURES)


def _may_be_folder(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False


def photos_in(folder: Path, enter: Callable[[Path], bool] = lambda folder: False) -> list[Path]:
    """A data set with a part missing would give a wrong result, so here a part that cannot be read is an error."""
    wanted = [found for found in walk(folder, enter) if found.is_folder or found.path.suffix.lower() in IMAGE_FORMATS]
    if problem := next((found.problem for found in wanted if found.problem), None):
        raise WeatherfixError(problem)
    return [found.path for found in wanted]


def list_photos(source: Path, enter: Callable[[Path], bool] = lambda folder: False) -> list[Path]:
    """One photo, or those of a folder, which must hold some."""
    photos = [source] if source.is_file() else photos_in(source, enter)
    if not photos:
        raise WeatherfixError(f"{source}: holds no photos")
    return photos


def natural_order(path: Path) -> list[str | int]:
    """A sorting key by which 2.jpg comes before 10.jpg."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.casefold()))]


def list_sequence(folder: Path) -> list[Path]:
    """A folder's photos as the frames of a clip."""
    return sorted(list_photos(folder), key=natural_order)
