"""Cutting pictures into overlapping tiles, and gathering those into batches."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from derain_cli.parallel import chunks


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


class Tile(NamedTuple):
    source: np.ndarray  # a view of the picture, halo included
    destination: np.ndarray  # a view of the output
    keep: tuple[slice, slice]


def tiles(
    pictures: Sequence[np.ndarray], outputs: Sequence[np.ndarray], side: int, halo: int, multiple: int
) -> Iterator[Tile]:
    for picture, output in zip(pictures, outputs, strict=True):
        lengths = picture.shape[:2]
        fits_one = math.prod(max(length, multiple) for length in lengths) <= side**2  # though it may be long
        axes = [spans(length, length if fits_one else side, halo, multiple) for length in lengths]
        for rows, columns in product(*axes):
            yield Tile(picture[rows.read, columns.read], output[rows.write, columns.write], (rows.keep, columns.keep))


def batches(cut: Iterable[Tile], most_pixels: int) -> Iterator[list[Tile]]:
    """Tiles of one shape and type: as many as fit in `most_pixels`, but at least one."""
    alike = defaultdict(list)
    for tile in cut:
        alike[tile.source.shape, tile.source.dtype].append(tile)
    for ((height, width, _), _), group in alike.items():
        yield from chunks(group, max(1, most_pixels // (height * width)))
