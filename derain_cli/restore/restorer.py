"""The Python entry point."""

import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

from derain_cli.backends.choice import is_export, open_backend, settle_device
from derain_cli.errors import UsageError
from derain_cli.media.clips import with_results
from derain_cli.models.registry import DEFAULT_VIDEO_MODEL, choose_model
from derain_cli.options import Kind, Precision
from derain_cli.restore.inputs import Wrap, is_tensor, unwrap
from derain_cli.restore.pipeline import Pipeline

T = TypeVar("T")


class Restorer:
    """Removes weather from pictures: NumPy arrays, PIL images or torch tensors, each returned in kind.

    >>> clean = Restorer(kind="snow")(rgb)

    `model` is a registry name, a weights file or an export; without it, `kind` picks the shipped default. `strength`
    scales the change, from 0 to 1. `tile` overrides the tile size. Loading takes a moment, so keep one for many
    pictures.
    """

    def __init__(
        self,
        kind: Kind | None = None,
        model: str | Path | None = None,
        device: str = "auto",
        strength: float = 1.0,
        precision: Precision = "auto",
        tile: int | None = None,
    ) -> None:
        if not 0 <= strength <= 1:
            raise UsageError(f"strength must be from 0 to 1, not {strength}")
        if precision not in ("auto", "float32"):
            raise UsageError(f"precision must be auto or float32, not {precision!r}")
        self.model, self.strength, self.precision, self.tile = choose_model(kind, model), strength, precision, tile
        self.device, self.notes = settle_device("cpu" if device == "auto" and is_export(self.model) else device)
        self.pipeline, self._named = self._open(self.model), model is not None
        self.spec = self.pipeline.spec
        if kind is not None and self.spec.kind not in (kind, "both"):
            raise UsageError(f"{model}: removes {self.spec.kind}, not {kind}; drop --kind or choose another model")
        self._kind = kind

    def _open(self, model: str | Path) -> Pipeline:
        return Pipeline(open_backend(model, self.device, self.precision), self.tile)

    @cached_property
    def _for_clips(self) -> tuple[Pipeline, Pipeline | None]:
        """The pipeline for frames, and one for those that have no neighbours."""
        if not self._named:
            return self._open(DEFAULT_VIDEO_MODEL), self.pipeline
        photo_model = self.spec.uses_time and self._kind is not None
        return self.pipeline, self._open(choose_model(self._kind, None)) if photo_model else None

    def __call__(self, picture: T) -> T:
        """Restore one picture, or a tensor's batch of them.

        An array is (H, W, 3) RGB and a tensor (3, H, W): uint8, uint16, or float in 0..1.
        """
        batch: Any = picture
        if is_tensor(batch) and batch.ndim == 4:
            return sys.modules["torch"].stack(self.frames(batch)) if len(batch) else batch.clone()
        return self.frames([picture])[0]

    def frames(self, frames: Iterable[T]) -> list[T]:
        """Restore pictures of one size, each as a call would. On CUDA they go through the network in batches."""
        unwrapped = [unwrap(frame) for frame in frames]
        originals = [rgb for rgb, _ in unwrapped]
        if len({rgb.shape for rgb in originals}) > 1:
            raise ValueError("expected frames of one size; restore pictures of different sizes one by one")
        results = self.pipeline.pictures(originals) if originals and self.strength else originals
        return [self._blended(*before, after) for before, after in zip(unwrapped, results, strict=True)]

    def stream(self, frames: Iterable[T]) -> Iterator[T]:
        """Yield the consecutive frames of a clip restored, a few frames behind, in constant memory.

        Unless `model` names another, the model is the one that uses time.
        """
        pipeline, for_lone_frames = self._for_clips

        def restore(unwrapped: Iterator[tuple[np.ndarray, Wrap]]) -> Iterator[np.ndarray]:
            originals = (rgb for rgb, _ in unwrapped)
            return pipeline.clip(originals, for_lone_frames) if self.strength else originals

        copies = ((rgb.copy(), wrap) for rgb, wrap in map(unwrap, frames))  # cameras and decoders reuse their buffers
        for before, after in with_results(restore, copies):
            yield self._blended(*before, after)

    def _blended(self, original: np.ndarray, wrap: Wrap, restored: np.ndarray) -> Any:
        if self.strength < 1:
            restored = cv2.addWeighted(restored, self.strength, original, 1 - self.strength, 0)
        return wrap(restored)
