"""Overlapping work on threads, and this process's place under torchrun."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

_worker = threading.local()


class Placement(NamedTuple):
    rank: int
    local_rank: int
    world_size: int


def placement() -> Placement:
    """Which of torchrun's processes this is. A plain run is the first of one."""
    if "LOCAL_RANK" not in os.environ:
        return Placement(0, 0, 1)
    return Placement(*(int(os.environ[name]) for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")))


def core_count() -> int:
    """The cores that are this process's to use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, allowed // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def own_cores() -> int:
    """This thread's share of them. Under `map_ahead`, a core with a picture to itself never waits for another."""
    return math.ceil(core_count() / _peers())


def _peers() -> int:
    return getattr(_worker, "peers", 1)


def map_ahead[T, R](function: Callable[[T], R], items: Iterable[T], workers: int = 2) -> Generator[R]:
    """Like `map`, on threads. It runs only a little ahead of its reader, so memory stays flat."""
    pending: deque[Future[R]] = deque()
    abandoned, peers = threading.Event(), workers * _peers()
    pool = ThreadPoolExecutor(workers, initializer=lambda: vars(_worker).update(abandoned=abandoned, peers=peers))
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """Call this between steps of long work under `map_ahead`, so that Ctrl-C need not wait for its end."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


def chunks[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])
