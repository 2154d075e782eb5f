"""Reaching flakes and streaks that are larger than a network's training patches showed."""

from collections.abc import Callable

import cv2
import numpy as np

from derain_cli.media.pixels import peak_of, resize

TRAINED_SIDE = 1400  # up to about this length, a picture's weather is of the sizes that the networks know
STEP = 3
BAND_ROWS = 64  # the change is widened a band at a time, so that no full-size float array is needed


def coarse_to_fine(run: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray) -> np.ndarray:
    """Restore a reduced copy, carry only its change up to `rgb`, then restore that. Detail is never resampled."""
    height, width = rgb.shape[:2]
    if (height * width) ** 0.5 <= TRAINED_SIDE or min(height, width) < STEP:
        return run(rgb)
    small = resize(rgb, height // STEP, width // STEP)
    change = np.subtract(coarse_to_fine(run, small), small, dtype=np.float32)
    corrected = np.empty_like(rgb)
    peak = peak_of(rgb.dtype)
    rows = cv2.resize(change, (small.shape[1], height), interpolation=cv2.INTER_LINEAR)
    for top in range(0, height, BAND_ROWS):
        band = slice(top, top + BAND_ROWS)
        total = cv2.resize(rows[band], (width, len(rows[band])), interpolation=cv2.INTER_LINEAR) + rgb[band]
        corrected[band] = total.clip(0, peak, out=total).round() if peak > 1 else total.clip(0, 1)
    return run(corrected)
