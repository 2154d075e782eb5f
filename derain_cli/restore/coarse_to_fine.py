"""Reaching flakes and streaks that are larger than training showed, for a network that takes no guide."""

import cv2
import numpy as np

from derain_cli.media.pixels import peak_of, reduce_by, resize
from derain_cli.restore.tiling import Tiler

Frames = list[np.ndarray]

STEP = 3
SURROUND = 4  # of the reduced picture; two passes' changes are compared over about this radius
MOSTLY_MISSED = 0.6  # where the fine pass changed less than this share of what the coarse one did
OPAQUE_CHANGE = 0.12  # behind a change this large, fine detail is the flake's and not the scene's
BAND_ROWS = 48  # of the reduced picture; working in bands needs no full-size float array
CUBIC_REACH = 2


def coarse_to_fine(run: Tiler, frames: Frames, above: int | None, wanted: np.ndarray | None = None) -> Frames:
    """Restore `frames`, all of one size. Above so many pixels, mend what that missed from restored smaller copies.

    Every pass sees untouched weather: half-removed, it leaves ripples that no network recognises.
    """
    restored = run(frames, wanted=wanted)
    if above is None or frames[0].shape[0] * frames[0].shape[1] <= above:
        return restored
    reduced = [reduce_by(rgb, STEP) for rgb in frames]
    for picture, before, coarse in zip(restored, reduced, coarse_to_fine(run, reduced, above), strict=True):
        fine = reduce_by(picture, STEP)
        share = _change_nearby(before, fine) / _change_nearby(before, coarse)
        _carry_up(picture, fine, coarse, trust=((1 - share) / (1 - MOSTLY_MISSED)).clip(0, 1))
    return restored


def _change_nearby(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The root mean square in levels of 255, and at least 1, so that rounding decides nothing."""
    change = cv2.cvtColor(cv2.subtract(before, after, dtype=cv2.CV_32F), cv2.COLOR_RGB2GRAY)
    levels = change * np.float32(255 / peak_of(before.dtype))
    return np.sqrt(cv2.GaussianBlur(levels * levels, (0, 0), SURROUND) + 1)


def _carry_up(picture: np.ndarray, before: np.ndarray, after: np.ndarray, trust: np.ndarray) -> None:
    """Change `picture` as its reduced copy changed, as far as that is trusted. Elsewhere every pixel stays as it is."""
    peak = peak_of(picture.dtype)
    for top in range(0, len(before), BAND_ROWS):
        first = max(0, top - CUBIC_REACH)
        reach = slice(first, top + BAND_ROWS + CUBIC_REACH)
        old = before[reach].astype(np.float32)
        change = cv2.merge([trust[reach]] * 3) * (after[reach].astype(np.float32) - old)
        # Adding the change alone would leave a sharp flake's outline, so detail fades where the change is large.
        detail = 1 - np.minimum(cv2.cvtColor(np.abs(change), cv2.COLOR_RGB2GRAY) / (OPAQUE_CHANGE * peak), 1) ** 2
        band = picture[STEP * top : STEP * (top + BAND_ROWS)]
        inside = slice(STEP * (top - first), STEP * (top - first) + len(band)), slice(band.shape[1])
        parts = detail, change + cv2.merge([1 - detail] * 3) * old
        gain, changed = (resize(part, STEP * old.shape[0], STEP * old.shape[1])[inside] for part in parts)
        cv2.accumulateProduct(cv2.merge([gain] * 3), band.astype(np.float32), changed)
        band[:] = changed.clip(0, peak, out=changed).round(out=changed) if peak > 1 else changed.clip(0, 1)
