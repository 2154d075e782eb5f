"""Telling where one shot ends and another begins, and which frames only repeat the one before."""

from collections.abc import Sequence

import cv2
import numpy as np

THUMBNAIL_SIDE = 48
AROUND = 4  # frames on each side whose changes say what is usual
# In levels. A codec does not repeat a frame exactly, but the faintest weather moves some pixel by more.
REPEAT_MEAN, REPEAT_PEAK = 0.4, 12
MOST_FROM_WEATHER = 15  # levels of change in a thumbnail
MOST_OF_CONTRAST = 0.55  # on pans over training photos, a photo model does better from about here


def change_between(before: np.ndarray, after: np.ndarray) -> float:
    """How much most of a thumbnail changed, exposure aside. Flakes and passers-by change only a part."""
    before, after = before + 1.0, after + 1.0
    return float(np.percentile(np.abs(after - before * np.median(after / before)), 75))


def is_cut(changes: Sequence[float], index: int) -> bool:
    """Whether the change that leads to this frame stands far out from those around it."""
    around = [*changes[max(0, index - AROUND) : index], *changes[index + 1 : index + 1 + AROUND]]
    return bool(around and changes[index] > 2 + 4 * np.median(around))


def is_beyond_following(change: float, thumbnail: np.ndarray) -> bool:
    """Whether a frame has too little in common with the one before for motion to be followed, as in a whip pan."""
    contrast = np.percentile(np.abs(thumbnail - np.median(thumbnail)), 75)
    return bool(change > max(MOST_FROM_WEATHER, MOST_OF_CONTRAST * contrast))


def is_repeat(before: np.ndarray, after: np.ndarray) -> bool:
    return (
        cv2.norm(before, after, cv2.NORM_L1) <= REPEAT_MEAN * before.size
        and cv2.norm(before, after, cv2.NORM_INF) <= REPEAT_PEAK
    )
