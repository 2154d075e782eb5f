"""Output that appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from derain_cli.errors import WeatherfixError


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise WeatherfixError(f"{path}: already exists; pass --overwrite to replace it")


@contextmanager
def _draft_for(path: Path, folder: Path) -> Iterator[Path]:
    """A hidden name in `folder`, removed afterwards. Write errors are reported under the final name."""
    draft = folder.absolute() / f".weatherfix-{secrets.token_hex(6)}.part"
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        yield draft
    except OSError as error:
        raise WeatherfixError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds."""
    if path.exists() and not path.is_file():
        raise WeatherfixError(f"{path}: is a folder, device or pipe, which is never replaced; choose another name")
    with _draft_for(path, path.parent) as draft:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder whose contents become those of `path` if the block succeeds."""
    if not path.exists():
        with _draft_for(path, path.parent) as draft:
            draft.mkdir()
            yield draft
            draft.rename(path)
        return
    # A folder that exists may be a mount point or someone's working folder, so it stays and its entries are swapped.
    old_entries = list(path.iterdir())
    with _draft_for(path, path) as draft, _draft_for(path, path) as replaced:
        draft.mkdir()
        replaced.mkdir()
        yield draft
        for entry in old_entries:
            entry.rename(replaced / entry.name)
        for entry in list(draft.iterdir()):
            entry.rename(path / entry.name)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(data)
