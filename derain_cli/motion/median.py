"""The median of pictures over time."""

import numpy as np


def temporal_median(stack: np.ndarray) -> np.ndarray:
    """The upper median of up to 255 stacked uint8 pictures. Finding it bit by bit is far faster than sorting."""
    median = np.zeros_like(stack[0])
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        reached = (stack >= (median | bit)).view(np.uint8).sum(axis=0, dtype=np.uint8)
        median |= (reached >= (len(stack) + 1) // 2).view(np.uint8) * np.uint8(bit)
    return median
