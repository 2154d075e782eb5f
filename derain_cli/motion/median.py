"""The median of pictures over time."""

from collections.abc import Sequence
from functools import cache

import numpy as np

BAND_BYTES = 1 << 20  # of all pictures together, which then stay in the processor's cache


@cache
def _comparisons(count: int) -> list[tuple[int, int]]:
    """The part of Batcher's merge-exchange sorting network that decides the middle place."""
    network = []
    top = part = 1 << max(0, (count - 1).bit_length() - 1)
    while part:
        limit, rest, gap = top, 0, part
        while True:
            network += [(low, low + gap) for low in range(count - gap) if low & part == rest]
            if limit == part:
                break
            limit, rest, gap = limit // 2, part, limit - part
        part //= 2
    needed, kept = {count // 2}, []
    for pair in reversed(network):
        if needed.intersection(pair):
            needed.update(pair)
            kept.append(pair)
    return kept[::-1]


def temporal_median(pictures: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """The upper median of pictures of one shape. Whole-row minima and maxima are far faster than sorting each pixel."""
    median = np.empty_like(pictures[0])
    rows = max(1, max(BAND_BYTES // len(pictures), 1 << 16) // max(1, median[0].nbytes))
    for top in range(0, len(median), rows):
        bands = [picture[top : top + rows] for picture in pictures]
        for low, high in _comparisons(len(bands)):
            bands[low], bands[high] = np.minimum(bands[low], bands[high]), np.maximum(bands[low], bands[high])
        median[top : top + rows] = bands[len(bands) // 2]
    return median
