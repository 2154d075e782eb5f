"""The files of a training run."""

import io
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import atomic_folder, write_bytes, write_errors
from derain_cli.media.guard import Guard, Output, refuse_existing
from derain_cli.media.images import write_rgb
from derain_cli.media.lock import locked
from derain_cli.training.recipe import RECIPE_NAME

CHECKPOINT_VERSION = 1
LOG = "log.jsonl"
BEST, LAST = "best.safetensors", "last.safetensors"
CHECKPOINT = "checkpoint.ckpt"
PLATEAU = "plateau.ckpt"  # the last state that does not depend on the run's length
SAMPLES = "samples/step-*.jpg"
RUN_FILES = [CHECKPOINT, PLATEAU, BEST, LAST, LOG, RECIPE_NAME, SAMPLES]


def is_sample(path: Path) -> bool:
    """Whether some run drew this picture."""
    return path.absolute().match(SAMPLES) and (path.absolute().parents[1] / RECIPE_NAME).exists()


class RunFolder:
    """Writes a run's files. While they would replace another run's, they gather in a draft until `publish`."""

    def __init__(self, output: Output, replaces_a_run: bool, draft: ExitStack) -> None:
        self._final, self._draft = replace(output, may_replace=True), draft  # a run renews its own files
        self._current = draft.enter_context(atomic_folder(output)) if replaces_a_run else self._final

    def __truediv__(self, name: str) -> Output:
        return self._current / name

    def publish(self) -> None:
        self._draft.close()
        self._current = self._final

    def save_checkpoint(self, name: str, state: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        torch.save({"version": CHECKPOINT_VERSION, **state}, buffer)
        write_bytes(self / name, buffer.getvalue())

    def save_sample(self, step: int, sheet: np.ndarray) -> None:
        write_rgb(self / SAMPLES.replace("*", f"{step:07d}"), sheet)

    def append_to_log(self, record: dict[str, Any]) -> None:
        output = self / LOG
        with write_errors(output):
            if not output.location.exists():
                output.access.create_file(output.location)
            with output.location.open("a", encoding="utf-8") as log:
                log.write(json.dumps(record) + "\n")


@contextmanager
def open_run(path: Path, reads: list[Path], resume: bool, overwrite: bool) -> Iterator[RunFolder]:
    """Take the folder for one run, touching no file but a run's own."""
    # A resumed run renews its checkpoint, so that sets its permissions without being protected as an input.
    made_from = [*reads, path / CHECKPOINT] if resume else reads

    def declare() -> Output:
        output = Guard(reads, overwrite or resume).folder(path, RUN_FILES, made_from, "--out")
        refuse_existing([output], "pass --resume, --overwrite or another --out")
        return output

    with locked(declare()), ExitStack() as draft:
        output = declare()  # again, now that no other run can change the folder
        yield RunFolder(output, bool(output.existing) and not resume, draft)


def find_checkpoint(path: Path) -> Path:
    if not path.is_file():
        raise WeatherfixError(f"{path}: not found, so there is no run to resume; check --out")
    return path


def load_checkpoint(path: Path) -> dict[str, Any]:
    find_checkpoint(path)
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["version"]
    except Exception as error:  # a damaged file can fail in any way inside the loader
        raise WeatherfixError(f"{path}: is damaged; start a new run with --init and this run's weights") from error
    if version != CHECKPOINT_VERSION:
        raise WeatherfixError(f"{path}: is a checkpoint of version {version}; upgrade weatherfix")
    return state
