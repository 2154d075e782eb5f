"""Pictures to draw from, of which all of a run's workers share one copy."""

import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from multiprocessing import reduction
from typing import IO, Any

import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.parallel import core_count, map_ahead

Pictures = tuple[np.ndarray, ...]
Place = tuple[int, tuple[int, ...], np.dtype]  # a picture's offset in the file, its shape and its type

MEMORY_PER_POOL = 1_500_000_000
ALIGNMENT = 64
MOST_READERS = 8  # each may hold a clip


class Pool[T]:
    """Decoded as far as they fit in `memory`, and read anew after that. What is `loaded` is read-only.

    The decoded pictures lie in a mapped temporary file, which the system removes however the run ends.
    """

    def __init__(self, items: Sequence[T], read: Callable[[T], Pictures], memory: int = MEMORY_PER_POOL) -> None:
        self.items, self.read = items, read
        self._file: IO[bytes] = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (it lives as long as the pool)
        weakref.finalize(self, self._file.close)
        self._places: list[list[Place]] = []
        used = 0
        for pictures in map_ahead(read, items, min(MOST_READERS, core_count())):
            self._places.append(list(map(self._append, pictures)))
            used += sum(picture.nbytes for picture in pictures)
            if used > memory:
                break
        self._map()

    def __len__(self) -> int:
        return len(self.items)

    def draw(self, rng: np.random.Generator) -> Pictures:
        index = int(rng.integers(len(self)))
        return self.loaded[index] if index < len(self.loaded) else self.read(self.items[index])

    def __getstate__(self) -> tuple[Any, ...]:
        """A spawned worker gets the file, not the pictures."""
        return self.items, self.read, self._places, _lend(self._file)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.items, self.read, self._places, lent = state
        self._file = os.fdopen(_borrow(lent), "rb")
        weakref.finalize(self, self._file.close)
        self._map()

    def _append(self, picture: np.ndarray) -> Place:
        offset = self._file.seek(-self._file.tell() % ALIGNMENT, os.SEEK_CUR)
        try:
            with open(self._file.fileno(), "wb", closefd=False) as buffered:  # which, unlike a raw file, writes all
                buffered.write(np.ascontiguousarray(picture).data)
        except OSError as error:
            cause = f"cannot hold the decoded training pictures: {error.strerror}"
            raise WeatherfixError(f"{tempfile.gettempdir()}: {cause}; set TMPDIR to a folder with room") from error
        return offset, picture.shape, picture.dtype

    def _map(self) -> None:
        size = os.fstat(self._file.fileno()).st_size
        shared = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ) if size else b""
        self.loaded: list[Pictures] = [
            tuple(np.ndarray(shape, dtype, shared, offset) for offset, shape, dtype in item) for item in self._places
        ]


if sys.platform == "win32":  # there a temporary file keeps its name until its last holder has gone

    def _lend(file: IO[bytes]) -> Any:
        return file.name

    def _borrow(lent: Any) -> int:
        return os.open(lent, os.O_RDONLY | os.O_BINARY | os.O_TEMPORARY)

else:

    def _lend(file: IO[bytes]) -> Any:
        return reduction.DupFd(file.fileno())

    def _borrow(lent: Any) -> int:
        return lent.detach()
