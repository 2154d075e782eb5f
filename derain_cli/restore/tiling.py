"""Running a network over pictures of any size, in overlapping tiles."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from derain_cli.backends.backend import Backend
from derain_cli.models.guide import STEP as GUIDE_STEP
from derain_cli.models.spec import Spec
from derain_cli.motion.planes import BLOCK_CHANNELS
from derain_cli.parallel import chunks, core_count, map_ahead, own_cores, stop_if_abandoned

SMALLEST_TILE = 128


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
    picture: int  # its place among the pictures
    pixels: np.ndarray  # a view of the picture, halo included
    read: tuple[slice, slice]
    write: tuple[slice, slice]
    keep: tuple[slice, slice]


def _tiles(pictures: Sequence[np.ndarray], side: int, spec: Spec) -> Iterator[Tile]:
    for index, picture in enumerate(pictures):
        lengths = picture.shape[:2]
        fits_one = math.prod(max(length, spec.size_multiple) for length in lengths) <= side**2  # though it may be long
        axes = [spans(length, length if fits_one else side, spec.halo, spec.size_multiple) for length in lengths]
        for rows, columns in product(*axes):
            read, write, keep = zip(rows, columns, strict=True)
            yield Tile(index, picture[read], read, write, keep)


def _part_of(guide: np.ndarray, read: tuple[slice, slice]) -> np.ndarray:
    return guide[*(slice(span.start // GUIDE_STEP, -(-span.stop // GUIDE_STEP)) for span in read)]


def _batches(tiles: Iterable[Tile], most_pixels: int) -> Iterator[list[Tile]]:
    """Tiles of one shape and type: as many as fit in `most_pixels`, but at least one."""
    alike = defaultdict(list)
    for tile in tiles:
        alike[tile.pixels.shape, tile.pixels.dtype].append(tile)
    for ((height, width, _), _), group in alike.items():
        yield from chunks(group, max(1, most_pixels // (height * width)))


class Tiler:
    """Runs a backend over pictures of any size. Several threads may call at once."""

    def __init__(self, backend: Backend, side: int | None = None) -> None:
        self.backend, self.side = backend, side or backend.tile

    @property
    def batch_pixels(self) -> int:
        return self.backend.batch * self.side**2

    def __call__(
        self, pictures: Sequence[np.ndarray], guides: Sequence[np.ndarray] = (), wanted: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Tiles in which the map `wanted` is all zero stay as they are."""
        while True:
            side = self.side
            try:
                return self._run(pictures, guides, wanted, side)
            except MemoryError:
                if side <= SMALLEST_TILE:
                    raise
                self.side = min(self.side, side // 2)

    def _run(
        self, pictures: Sequence[np.ndarray], guides: Sequence[np.ndarray], wanted: np.ndarray | None, side: int
    ) -> list[np.ndarray]:
        results: dict[int, np.ndarray] = {}
        for tile, output in self._outputs(_tiles(pictures, side, self.backend.spec), guides, wanted):
            shape = (*pictures[tile.picture].shape[:2], output.shape[2])
            if output[tile.keep].shape == shape:
                results[tile.picture] = output
                continue
            if tile.picture not in results:
                results[tile.picture] = np.empty(shape, output.dtype)
            results[tile.picture][tile.write] = output[tile.keep]
        return [results[index] for index in range(len(pictures))]

    def _outputs(
        self, tiles: Iterable[Tile], guides: Sequence[np.ndarray], wanted: np.ndarray | None
    ) -> Iterator[tuple[Tile, np.ndarray]]:
        to_run = []
        for tile in tiles:
            if wanted is None or wanted[tile.read].any():
                to_run.append(tile)
            else:
                yield tile, tile.pixels[..., : BLOCK_CHANNELS if self.backend.spec.uses_time else None].copy()

        def run(batch: list[Tile]) -> list[np.ndarray]:
            parts = [_part_of(guides[tile.picture], tile.read) for tile in batch if guides]
            return self.backend([tile.pixels for tile in batch], parts)

        batches = list(_batches(to_run, self.batch_pixels))
        has_every_core = own_cores() == core_count()  # otherwise other pictures keep them busy
        workers = min(len(batches), self.backend.at_once, core_count()) if has_every_core else 1
        with closing(map_ahead(run, batches, workers) if workers > 1 else (run(each) for each in batches)) as outputs:
            for batch in batches:
                stop_if_abandoned()
                yield from zip(batch, next(outputs), strict=True)
