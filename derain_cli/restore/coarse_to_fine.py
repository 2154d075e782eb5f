"""Reaching flakes and streaks that are larger than a network's training patches showed."""

from collections.abc import Callable

import cv2
import numpy as np

from derain_cli.media.pixels import resize

TRAINED_SIDE = 1400  # up to about this length, a picture's weather is of the sizes that the networks know
STEP = 3
BAND_ROWS = 64  # of the reduced picture, so that no full-size float array is needed


def coarse_to_fine(run: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray) -> np.ndarray:
    """Restore a reduced copy, carry only its change up to `rgb`, then restore that. Detail is never resampled."""
    height, width = rgb.shape[:2]
    if (height * width) ** 0.5 <= TRAINED_SIDE or min(height, width) < STEP:
        return run(rgb)
    small = resize(rgb, height // STEP, width // STEP)
    change = coarse_to_fine(run, small).astype(np.float32) - small
    return run(cv2.add(rgb, resize(change, height, width), dtype=cv2.CV_8U))
