"""Output that appears whole or not at all, and replaces only what its `Output` allows."""

import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from derain_cli.errors import WeatherfixError
from derain_cli.media.guard import OWN_PREFIX, AlreadyExists, Guard, Output
from derain_cli.stopping import stop_requests

_drafts: set[Path] = set()
_making_drafts = threading.RLock()


def as_output(target: Output | Path) -> Output:
    """A bare path has no inputs, and no leave to replace anything."""
    return target if isinstance(target, Output) else Guard([]).file(target)


@contextmanager
def atomic_file(output: Output) -> Iterator[Path]:
    """Yield an empty temporary file that becomes `output` if the block succeeds."""
    with write_errors(output), _draft(output, output.location.parent) as draft:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if output.may_replace:
            draft.replace(output.location)
        else:
            _move_without_replacing(draft, output)


def write_bytes(target: Output | Path, data: bytes) -> None:
    with atomic_file(as_output(target)) as draft:
        draft.write_bytes(data)


@contextmanager
def atomic_folder(output: Output) -> Iterator[Output]:
    """Yield a temporary folder. If the block succeeds, its files take the place of `output.existing`."""
    # A folder that exists may be a mount point or someone's working folder, so it stays and its files are swapped.
    is_new = not output.location.exists()
    output = replace(output, access=output.access.within(output.location / name for name in output.existing))
    with ExitStack() as cleanup:
        with write_errors(output):
            parent = output.location.parent if is_new else output.location
            draft = cleanup.enter_context(_draft(output, parent, is_folder=True))
        yield replace(output, location=draft, may_replace=True, existing=())
        with write_errors(output), stop_requests() as stop:
            if not is_new:
                _swap_files(draft, output)
            elif os.path.lexists(output.location):
                raise AlreadyExists(output.path, "something else made it meanwhile, so choose another name")
            else:
                draft.rename(output.location)  # which no system does onto a file, or a folder with files
    if stop.is_set():
        raise KeyboardInterrupt


@contextmanager
def write_errors(output: Output) -> Iterator[None]:
    """Report them under the final name."""
    try:
        yield
    except OSError as error:
        raise WeatherfixError(f"{output.path}: cannot be written: {error.strerror or error}") from error


def abandon_drafts() -> None:
    """For a process that ends without unwinding: remove all drafts, and let no other thread begin one."""
    _making_drafts.acquire()
    for draft in list(_drafts):
        _remove(draft)


@contextmanager
def _draft(output: Output, parent: Path, is_folder: bool = False) -> Iterator[Path]:
    """A hidden file or folder in `parent`, removed afterwards."""
    draft = parent / f"{OWN_PREFIX}{secrets.token_hex(6)}.part"
    try:
        with _making_drafts:
            _drafts.add(draft)
            if is_folder:
                output.access.create_folder(draft)
            else:
                output.access.of_folders().create_folder(parent)
                output.access.within([output.location]).create_file(draft)  # what it replaces may have been private
        yield draft
    finally:
        _remove(draft)
        _drafts.discard(draft)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()


def _move_without_replacing(source: Path, output: Output) -> None:
    """`source` may keep its name as well. The system itself refuses, so two runs cannot both succeed."""
    try:
        try:
            os.link(source, output.location)
            return
        except OSError:  # FAT and some shares have no hard links, so there an empty file holds the name
            output.location.touch(0o600, exist_ok=False)
    except FileExistsError as error:
        raise AlreadyExists(output.path) from error
    try:
        source.replace(output.location)
    except BaseException:
        output.location.unlink()
        raise


def _swap_files(draft: Path, output: Output) -> None:
    """The old files are deleted only once all the new ones are in place. A failure puts them back."""
    with _draft(output, output.location, is_folder=True) as aside, ExitStack() as undo:
        for number, name in enumerate(output.existing if output.may_replace else ()):
            with suppress(FileNotFoundError):
                moved = (output.location / name).rename(aside / str(number))
                undo.callback(moved.rename, output.location / name)
        for file in sorted(path for path in draft.rglob("*") if path.is_file()):
            target = output / file.relative_to(draft)
            output.access.create_folder(target.location.parent)
            _move_without_replacing(file, target)
            undo.callback(target.location.unlink)
        undo.pop_all()
