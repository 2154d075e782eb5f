"""The files of a training run."""

import io
import json
from pathlib import Path
from typing import Any

import torch

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import write_bytes
from derain_cli.training.recipe import RECIPE_NAME

CHECKPOINT_VERSION = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.recipe = path / RECIPE_NAME
        self.log = path / "log.jsonl"
        self.best = path / "best.safetensors"
        self.last = path / "last.safetensors"
        self.checkpoint = path / "checkpoint.ckpt"
        self.plateau = path / "plateau.ckpt"  # the last state that does not depend on the run's length
        self.samples = path / "samples"

    def clear(self, overwrite: bool) -> None:
        """Make way for a new run, touching no file but a run's own."""
        files = [self.checkpoint, self.plateau, self.best, self.last, self.log, self.recipe]
        existing = [path for path in files if path.exists()] + sorted(self.samples.glob("step-*.jpg"))
        if existing and not overwrite:
            raise WeatherfixError(f"{existing[0]}: already exists; pass --resume, --overwrite or another --out")
        for path in existing:
            path.unlink()

    def append_to_log(self, record: dict[str, Any]) -> None:
        with self.log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(record) + "\n")


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save({"version": CHECKPOINT_VERSION, **state}, buffer)
    write_bytes(path, buffer.getvalue())


def load_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise WeatherfixError(f"{path}: not found, so there is no run to resume; check --out")
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["version"]
    except Exception as error:  # a damaged file can fail in any way inside the loader
        raise WeatherfixError(f"{path}: is damaged; start a new run with --init and this run's weights") from error
    if version != CHECKPOINT_VERSION:
        raise WeatherfixError(f"{path}: is a checkpoint of version {version}; upgrade weatherfix")
    return state
