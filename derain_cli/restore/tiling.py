"""Cutting a picture into overlapping tiles."""

from itertools import pairwise
from typing import NamedTuple


class Span(NamedTuple):
    """One tile along one axis."""

    read: slice  # of the picture, halo included
    write: slice  # of the picture
    keep: slice  # of the tile


def spans(length: int, tile: int, halo: int, multiple: int) -> list[Span]:
    """Even spans of about `tile`. They start on multiples, so strided layers see the grid that they would untiled."""
    count = max(1, -(-(length - 2 * halo) // tile))
    halo = -(-halo // multiple) * multiple
    edges = sorted({index * length // count // multiple * multiple for index in range(count)} | {length})
    result = []
    for start, stop in pairwise(edges):
        first = max(0, start - halo)
        result.append(Span(slice(first, stop + halo), slice(start, stop), slice(start - first, stop - first)))
    return result
