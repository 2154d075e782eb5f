"""Judging what is falling in a picture."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from derain_cli.backends.backend import Backend
from derain_cli.media.pixels import resize, to_float
from derain_cli.options import VERDICTS, Found

VIEW_PIXELS, CLOSER_PIXELS = 125_000, 350_000
BEYOND_DOUBT = 0.95
SURE_ENOUGH = 0.6  # that something is falling: it spares about 97% of the clean photos set aside from training


@dataclass(frozen=True)
class Verdict:
    """The chance of each of `VERDICTS`."""

    chances: tuple[float, ...]

    @classmethod
    def of_all(cls, verdicts: "list[Verdict]") -> "Verdict":
        """On frames of one shot."""
        return cls(tuple(np.mean([verdict.chances for verdict in verdicts], axis=0).tolist()))

    @property
    def kind(self) -> Found:
        none, snow, rain = self.chances
        return "none" if 1 - none < SURE_ENOUGH else "snow" if snow > rain else "rain"

    @property
    def confidence(self) -> float:
        """Below a half where a picture is left alone out of doubt."""
        return self.chances[VERDICTS.index(self.kind)]

    @property
    def log_odds(self) -> float:
        """That anything is falling."""
        none, snow, rain = self.chances
        return math.log((snow + rain + 1e-9) / (none + 1e-9))


def view_of(rgb: np.ndarray, pixels: float = VIEW_PIXELS) -> np.ndarray:
    """The picture at about so many pixels, or fewer."""
    scale = min(1, math.sqrt(pixels / (rgb.shape[0] * rgb.shape[1])))
    height, width = (max(1, round(length * scale)) for length in rgb.shape[:2])
    # Averaging is much quicker by a whole factor.
    if (factor := int(1 / scale)) > 1 and min(rgb.shape[:2]) >= factor:
        rows, columns = (length // factor for length in rgb.shape[:2])
        rgb = resize(rgb[: rows * factor, : columns * factor], rows, columns)
    return resize(rgb, height, width)


class Detector:
    """Several threads may call at once."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def __call__(self, rgb: np.ndarray) -> Verdict:
        """In doubt it looks again, mirrored and closer, where thin rain shows."""
        chances = self._chances(view_of(rgb))
        if chances.max() < BEYOND_DOUBT:
            chances = np.sqrt(chances * self._chances(cv2.flip(view_of(rgb, CLOSER_PIXELS), 1)))
        return Verdict(tuple((chances / chances.sum()).tolist()))

    def _chances(self, view: np.ndarray) -> np.ndarray:
        return self.backend([to_float(view)])[0].ravel().astype(float)
