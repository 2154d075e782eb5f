"""What `--kind` and `--model` ask for, as far as can be told without loading anything."""

from pathlib import Path
from typing import Literal

from derain_cli.errors import UsageError
from derain_cli.models.registry import DEFAULT_DETECTOR, DEFAULT_MODELS, DEFAULT_VIDEO_MODEL, REGISTRY, weights_file

KindChoice = Literal["auto", "snow", "rain"]


def choose_model(kind: KindChoice | None, model: str | Path | None) -> str | Path:
    """The model that a photo meets first."""
    if kind not in (None, "auto", *DEFAULT_MODELS):
        raise UsageError(f"unknown kind {kind!r}; choose auto, snow or rain")
    if model is not None:
        return model
    return DEFAULT_DETECTOR if kind is None or kind == "auto" else DEFAULT_MODELS[kind]


def is_shipped(model: str | Path) -> bool:
    return isinstance(model, str) and model in REGISTRY


def model_files(*models: str | Path | None) -> list[Path]:
    """All that a `Restorer` of these may load. A shipped model has two files, and the device decides which is read."""
    names = [*filter(None, models), *DEFAULT_MODELS.values(), DEFAULT_VIDEO_MODEL, DEFAULT_DETECTOR]
    return [*map(weights_file, names), *(REGISTRY[str(name)].shipped_export for name in names if is_shipped(name))]
