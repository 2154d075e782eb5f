"""The Python entry point."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from derain_cli.backends.devices import channels_last, choose_device, fast_dtype
from derain_cli.errors import UsageError
from derain_cli.models.registry import REGISTRY, choose_model
from derain_cli.networks.weights import load_model
from derain_cli.options import Kind, Precision
from derain_cli.restore.coarse_to_fine import coarse_to_fine
from derain_cli.restore.runner import Runner
from derain_cli.restore.wide_streaks import remove_wide_streaks

DTYPES = (np.uint8, np.uint16, np.float32, np.float64)


class Restorer:
    """Removes weather from arrays.

    >>> clean = Restorer(kind="snow")(rgb)

    `model` is a registry name or a weights file; without it, `kind` picks the shipped default. `strength` scales the
    change, from 0 to 1. `tile` overrides the tile size. Loading takes a moment, so keep one for many pictures.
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
        self.strength = strength
        self.device = choose_device(device)
        self.model = load_model(choose_model(kind, model))
        if kind not in (None, self.model.kind):
            raise UsageError(f"{model}: removes {self.model.kind}, not {kind}; drop --kind or choose another model")
        network = self.model.network.eval().requires_grad_(False)
        network.fold_batch_norm()
        channels_last(network, self.device)
        # Weights trained elsewhere are not known to stand half precision.
        self.dtype = fast_dtype(self.device) if precision == "auto" and self.model.training else torch.float32
        self.runner = Runner(network, self.device, self.dtype, tile)

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """Restore (H, W, 3) RGB: uint8, uint16, or float in 0..1. Returns a new array of the same shape and dtype."""
        return self.frames([rgb])[0]

    def frames(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Restore pictures of one size, each as a call would. On CUDA they go through the network in batches."""
        for rgb in frames:
            _check(rgb)
        if len({rgb.shape for rgb in frames}) > 1:
            raise ValueError("expected frames of one size; restore pictures of different sizes one by one")
        if self.strength == 0 or len(frames) == 0:
            return [rgb.copy() for rgb in frames]
        originals = [np.ascontiguousarray(rgb) for rgb in frames]
        results = coarse_to_fine(self.runner, originals)
        if self.model.kind == "rain" and REGISTRY[self.model.architecture].finds_wide_streaks:
            remove_wide_streaks(self.runner, results)
        if self.strength < 1:
            for restored, rgb in zip(results, originals, strict=True):
                cv2.addWeighted(restored, self.strength, rgb, 1 - self.strength, 0, dst=restored)
        return results


def _check(rgb: np.ndarray) -> None:
    if not isinstance(rgb, np.ndarray) or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise ValueError(f"expected an RGB array of shape (height, width, 3), got {getattr(rgb, 'shape', type(rgb))}")
    if rgb.dtype not in DTYPES:
        raise ValueError(f"expected uint8, uint16, float32 or float64 pixels, got {rgb.dtype}")
    if rgb.dtype.kind == "f" and not (rgb.min() >= -1e-3 and rgb.max() <= 1 + 1e-3):
        raise ValueError(f"float pixels must be in 0..1, but they run from {rgb.min()} to {rgb.max()}")
