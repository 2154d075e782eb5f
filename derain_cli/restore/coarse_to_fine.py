"""Reaching flakes and streaks that are larger than a network's training patches showed."""

from collections.abc import Callable

import cv2
import numpy as np

from derain_cli.media.pixels import peak_of, resize

Frames = list[np.ndarray]

MOST_PIXELS_AT_ONE_SCALE = 800_000  # up to about here, a picture's weather is of the sizes that the networks know
STEP = 3
OPAQUE_CHANGE = 0.12  # behind a change this large, fine detail is the flake's and not the scene's
BAND_ROWS = 48  # of the reduced picture; working in bands needs no full-size float array
CUBIC_REACH = 2


def coarse_to_fine(run: Callable[[Frames], Frames], frames: Frames) -> Frames:
    """Restore reduced copies, carry their change up to `frames`, then restore those. All are of one size."""
    height, width = frames[0].shape[:2]
    if height * width <= MOST_PIXELS_AT_ONE_SCALE:
        return run(frames)
    padded = [cv2.copyMakeBorder(rgb, 0, -height % STEP, 0, -width % STEP, cv2.BORDER_REPLICATE) for rgb in frames]
    reduced = [resize(picture, picture.shape[0] // STEP, picture.shape[1] // STEP) for picture in padded]
    for picture, before, after in zip(padded, reduced, coarse_to_fine(run, reduced), strict=True):
        _carry_up(picture, before, after)
    return run([picture[:height, :width] for picture in padded])


def _carry_up(picture: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    """Change `picture` as its reduced copy changed. Where that did not, every pixel stays as it is."""
    peak = peak_of(picture.dtype)
    for top in range(0, len(before), BAND_ROWS):
        first = max(0, top - CUBIC_REACH)
        old, new = (small[first : top + BAND_ROWS + CUBIC_REACH].astype(np.float32) for small in (before, after))
        # Adding the change alone would leave a sharp flake's outline, so detail fades where the change is large.
        change = cv2.cvtColor(cv2.absdiff(new, old), cv2.COLOR_RGB2GRAY) / (OPAQUE_CHANGE * peak)
        detail = 1 - np.minimum(change, 1) ** 2
        band = picture[STEP * top : STEP * (top + BAND_ROWS)]
        rows = slice(STEP * (top - first), STEP * (top - first) + len(band))
        parts = detail, new - cv2.merge([detail] * 3) * old
        gain, changed = (resize(part, STEP * len(old), band.shape[1])[rows] for part in parts)
        cv2.accumulateProduct(cv2.merge([gain] * 3), band.astype(np.float32), changed)
        band[:] = changed.clip(0, peak, out=changed).round(out=changed) if peak > 1 else changed.clip(0, 1)
