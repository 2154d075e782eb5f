"""Overlapping work on threads, and this process's place under torchrun."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Placement(NamedTuple):
    rank: int
    local_rank: int
    world_size: int


def placement() -> Placement:
    """Which of torchrun's processes this is. A plain run is the first of one."""
    if "LOCAL_RANK" not in os.environ:
        return Placement(0, 0, 1)
    return Placement(*(int(os.environ[name]) for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")))


def map_ahead(function: Callable[[T], R], items: Iterable[T], workers: int = 2) -> Iterator[R]:
    """Like `map`, on threads. It runs only a little ahead of its reader, so memory stays flat."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
