"""Turning stored pixels upright and back, for the eight EXIF orientations."""

import numpy as np

# How to show stored pixels: (swap the axes, then mirror top to bottom, then mirror left to right).
_STEPS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, mirror_rows, mirror_columns = _STEPS.get(orientation, _STEPS[1])
    pixels = pixels.swapaxes(0, 1) if swap else pixels
    return pixels[:: -1 if mirror_rows else 1, :: -1 if mirror_columns else 1]


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of `upright`. Only the two quarter turns are not their own inverses."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def orientation_of_matrix(matrix: list[int]) -> int:
    """The orientation nearest to a video's 3×3 display matrix."""
    a, b, _, c, d = matrix[:5]
    steps = (True, b < 0, c < 0) if abs(b) > abs(a) else (False, d < 0, a < 0)
    return next(orientation for orientation, known in _STEPS.items() if known == steps)
