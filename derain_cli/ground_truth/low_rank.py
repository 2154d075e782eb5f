"""The rank-1 background of aligned frames, fitted so that flakes do not pull on it.

Each row over time is a frames × width slice, modelled as u·vᵀ: v is that row of the background and u each frame's
exposure. All slices share one u, so a person who fills a few rows cannot bend it.
"""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from derain_cli.motion.median import temporal_median
from derain_cli.parallel import core_count, map_ahead

BAND_PIXELS = 120_000  # slices are fitted a band at a time, which stays in the processor's cache
EXPOSURE_SAMPLES = 5000
FLAKE_MARGIN = 2  # a flake's faint rim hides below any threshold
TOLERANCES = (2.0, 1.0)  # per refit, in thresholds: the first is lenient, as the median may itself be off


@dataclass(frozen=True)
class Background:
    picture: np.ndarray  # float32 (H, W, 3)
    exposures: np.ndarray  # (frames, 3)
    threshold: float  # a larger deviation, in grey levels, is not noise
    deviations: np.ndarray  # uint8 (frames, H, W): how far each frame is from the model

    def at(self, index: int) -> np.ndarray:
        return cv2.transform(self.picture, np.diag(self.exposures[index]))


def grey_of(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def deviation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return grey_of(cv2.absdiff(first, second))


def _fit_exposures(frames: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """u and the noise threshold, by alternating least squares on a sample of pixels."""
    stride = max(1, round((frames[0].size / 3 / EXPOSURE_SAMPLES) ** 0.5))
    samples = np.stack([frame[::stride, ::stride].reshape(-1, 3).T for frame in frames]).astype(np.float32)
    scene = np.median(samples, axis=0)
    exposures = np.median((samples + 1) / (scene + 1), axis=2, keepdims=True)
    scene = np.median(samples / exposures, axis=0)
    for _ in range(3):
        error = np.abs(samples - exposures * scene).mean(axis=1, keepdims=True)
        threshold = 1 + 2.2 * float(np.percentile(error[..., ::3], 35))
        trusted = ((error < threshold) & (samples < 255)).astype(np.float32)
        weights = trusted * scene
        exposures = ((weights * samples).sum(2, keepdims=True) + 1) / ((weights * scene).sum(2, keepdims=True) + 1)
        weights = trusted * exposures
        scene = ((weights * samples).sum(0) + 0.01 * scene) / ((weights * exposures).sum(0) + 0.01)
    return exposures[..., 0] / exposures[..., 0].mean(axis=0), max(threshold, 2.5)


def _fit_band(
    frames: list[np.ndarray], seen: list[np.ndarray | None], model: Background, rows: tuple[int, int]
) -> None:
    """Fill in these rows of `model`."""
    top, bottom = rows
    read = slice(max(0, top - FLAKE_MARGIN), bottom + FLAKE_MARGIN)
    keep = slice(top - read.start, bottom - read.start)
    gains = model.exposures.mean(axis=1).tolist()
    rim = np.ones((2 * FLAKE_MARGIN + 1,) * 2, np.uint8)
    level = [cv2.convertScaleAbs(frame[read], alpha=1 / gain) for frame, gain in zip(frames, gains, strict=True)]
    estimate = temporal_median(level).astype(np.float32)
    for tolerance in TOLERANCES:
        rounded = cv2.convertScaleAbs(estimate)
        total, count = np.zeros_like(estimate), np.zeros(estimate.shape[:2], np.uint8)
        for index, (picture, inside) in enumerate(zip(level, seen, strict=True)):
            distance = deviation(picture, rounded)
            trusted = (cv2.dilate(distance, rim) <= int(tolerance * model.threshold)).view(np.uint8)
            if inside is not None:
                trusted &= inside[read]
            cv2.accumulate(cv2.copyTo(picture, trusted), total)
            count += trusted
            if tolerance == TOLERANCES[-1]:
                model.deviations[index, top:bottom] = (distance if inside is None else distance & inside[read])[keep]
        # The old estimate gets a small say, which decides where no frame is trusted.
        estimate = (total + estimate * 0.25) / (cv2.merge([count] * 3) + np.float32(0.25))
    model.picture[top:bottom] = estimate[keep]


def fit_background(frames: list[np.ndarray], seen: list[np.ndarray | None]) -> Background:
    """`seen` masks the part of each frame that is real, not an edge repeated by alignment."""
    height, width = frames[0].shape[:2]
    exposures, threshold = _fit_exposures(frames)
    picture, deviations = np.empty((height, width, 3), np.float32), np.empty((len(frames), height, width), np.uint8)
    model = Background(picture, exposures, threshold, deviations)
    step = max(16, BAND_PIXELS // width)
    bands = [(top, min(height, top + step)) for top in range(0, height, step)]
    for _ in map_ahead(partial(_fit_band, frames, seen, model), bands, min(8, core_count())):
        pass
    return model
