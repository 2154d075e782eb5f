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
def _draft_for(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, removed afterwards. Write errors are reported under the final name."""
    draft = path.absolute().with_name(f".weatherfix-{secrets.token_hex(6)}.part")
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
    with _draft_for(path) as draft:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path`, replacing any folder there, if the block succeeds."""
    with _draft_for(path) as draft, _draft_for(path) as replaced:
        draft.mkdir()
        yield draft
        if path.exists():
            path.rename(replaced)
        draft.rename(path)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(data)
