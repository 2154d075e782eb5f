"""Drops close to the lens, whose streaks are too wide for a network even in a picture too small for a coarse pass."""

from collections.abc import Callable

import cv2
import numpy as np

from derain_cli.media.pixels import peak_of, resize, to_float
from derain_cli.restore.coarse_to_fine import Frames, at_one_scale

REDUCTION = 4
SHORTEST_SIDE = 256  # reduced, a smaller picture gives a network too little to go on
# Sizes are (rows, columns) of the reduced picture. Anything narrower was the full-size pass's to judge.
SMALLEST_STREAK, WITH_ITS_EDGES = (17, 3), (25, 9)
FAINTEST_STREAK = 0.05  # from twice this, a change is taken whole


def remove_wide_streaks(run: Callable[[Frames], Frames], restored: Frames) -> None:
    """Restore small copies again, and take from them only what dims a wide, upright patch markedly."""
    height, width = restored[0].shape[:2]
    if min(height, width) < SHORTEST_SIDE or not at_one_scale(restored[0]):
        return
    reduced = [resize(to_float(rgb), height // REDUCTION, width // REDUCTION) for rgb in restored]
    for picture, before, after in zip(restored, reduced, run(reduced), strict=True):
        light = before - after
        grey = cv2.cvtColor(light, cv2.COLOR_RGB2GRAY)
        cores = cv2.erode(grey, np.ones(SMALLEST_STREAK, np.uint8), borderValue=(0,))
        streaks = cv2.GaussianBlur(cv2.dilate(cores, np.ones(WITH_ITS_EDGES, np.uint8)), (0, 0), 1.5)
        trust = (streaks / FAINTEST_STREAK - 1).clip(0, 1)
        if trust.any():
            peak = peak_of(picture.dtype)
            dimmed = (picture - peak * resize(light * trust[..., None], height, width)).clip(0, peak)
            picture[:] = dimmed.round() if peak > 1 else dimmed
