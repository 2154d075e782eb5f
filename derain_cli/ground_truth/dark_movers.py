"""Finding what passes too quickly to linger, and is told from weather only by being dark: birds, balls, far cars.

Flakes can be darker than the sky, and twigs sway, but both darken a neighbourhood again and again. So whatever darkens
it far more than is usual there is kept, however small or fast. Pictures are of the masks' size.
"""

import cv2
import numpy as np

from derain_cli.ground_truth.low_rank import grey_of
from derain_cli.ground_truth.movers import darkening

CELL = 24  # pixels
NEIGHBOURHOOD = 5  # cells; one path across it leaves most of them alone
USUAL = 75  # percentile, over time, of a cell's deepest darkening
FAINTEST, FACTOR = 10, 1.5  # a mover darkens by this many levels more than this many times the usual
MARK = 30  # levels by which a spot must differ to be counted
CROWD, CROWD_SHARE = 12, 0.25  # so many dark marks, and such a share of all marks, are the weather itself
BELOW_WEATHER = 0.7  # a mover among dark flakes is at most this bright, against them
RIM = 7


class DarkMovers:
    """Learns from a window's aligned frames, and the background of each, how dark its weather gets."""

    def __init__(self, frames: list[np.ndarray], backgrounds: list[np.ndarray]) -> None:
        pairs = list(zip(frames, backgrounds, strict=True))
        self.least_darkening = FAINTEST + FACTOR * _usual([_solid_darkening(*pair) for pair in pairs])
        self.brightest = BELOW_WEATHER * np.median([_level_of_dark_flakes(*pair) for pair in pairs[:: len(pairs) // 5]])

    def mask(self, frame: np.ndarray, background: np.ndarray) -> np.ndarray:
        """With a rim, which takes in a mover's soft edge and its paler parts."""
        found = _solid_darkening(frame, background) > self.least_darkening
        if self.brightest < 255:
            found &= darkening(frame, np.minimum(background, int(self.brightest))) > FAINTEST
        return cv2.dilate(found.view(np.uint8), np.ones((RIM, RIM), np.uint8))


def _solid_darkening(frame: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Without what an edge that shifts by a pixel, or a speck, would give."""
    return cv2.blur(darkening(frame, cv2.erode(background, np.ones((3, 3), np.uint8))), (3, 3))


def _usual(darkenings: list[np.ndarray]) -> np.ndarray:
    """For each pixel, the levels by which weather, noise and swaying darken something near it."""
    cell = np.ones((CELL, CELL), np.uint8)
    peaks = [cv2.dilate(picture, cell, anchor=(0, 0))[::CELL, ::CELL] for picture in darkenings]
    by_cell = np.percentile(peaks, USUAL, axis=0)
    # Cells near an edge take the nearest whole neighbourhood, or a path along that edge would fill theirs.
    shape = np.minimum(by_cell.shape, NEIGHBOURHOOD)
    inner = np.median(np.lib.stride_tricks.sliding_window_view(by_cell, tuple(shape)), axis=(2, 3))
    usual = np.pad(inner, [(side // 2, (side - 1) // 2) for side in shape], "edge").astype(np.float32)
    return cv2.resize(usual, darkenings[0].shape[::-1], interpolation=cv2.INTER_LINEAR)


def _level_of_dark_flakes(frame: np.ndarray, background: np.ndarray) -> float:
    """The grey that a crowd of dark marks reaches, or infinity if there is no crowd.

    Such flakes show most before a small bright patch, which its neighbourhood knows nothing of.
    """
    count, labels = cv2.connectedComponents((_solid_darkening(frame, background) > MARK).view(np.uint8))
    bright, _ = cv2.connectedComponents((cv2.subtract(grey_of(frame), grey_of(background)) > MARK).view(np.uint8))
    levels, marked = np.full(count, np.inf), labels > 0
    np.minimum.at(levels, labels[marked].astype(np.intp), grey_of(frame)[marked])
    crowd = max(CROWD, round(CROWD_SHARE * (count + bright)))
    return float(np.sort(levels)[min(crowd, count - 1)])
