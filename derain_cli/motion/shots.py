"""Telling where one shot ends and another begins, and which frames only repeat the one before."""

from collections.abc import Sequence

import cv2
import numpy as np

THUMBNAIL_SIDE = 48
AROUND = 4  # frames on each side whose changes say what is usual
# In levels. A codec does not repeat a frame exactly, but the faintest weather moves some pixel by more.
REPEAT_MEAN, REPEAT_PEAK = 0.4, 12


def change_between(before: np.ndarray, after: np.ndarray) -> float:
    """How much most of a thumbnail changed, exposure aside. Flakes and passers-by change only a part."""
    before, after = before + 1.0, after + 1.0
    return float(np.percentile(np.abs(after - before * np.median(after / before)), 75))


def is_cut(changes: Sequence[float], index: int) -> bool:
    """Whether the change that leads to this frame stands far out from those around it."""
    around = [*changes[max(0, index - AROUND) : index], *changes[index + 1 : index + 1 + AROUND]]
    return bool(changes[index] > 2 + 4 * np.median(around or [0]))


def is_repeat(before: np.ndarray, after: np.ndarray) -> bool:
    return (
        cv2.norm(before, after, cv2.NORM_L1) <= REPEAT_MEAN * before.size
        and cv2.norm(before, after, cv2.NORM_INF) <= REPEAT_PEAK
    )
