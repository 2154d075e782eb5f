"""Bringing batches of patches to the device, in an order that depends on the step alone."""

import itertools
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from derain_cli.parallel import core_count, placement
from derain_cli.stopping import STOP_SIGNALS, stops_held_back
from derain_cli.training.samples import Samples

MOST_WORKERS = 16
REUSE_GAP = 40  # new batches between two uses of one, so that the optimiser's momentum has forgotten it


def worker_count(device: torch.device) -> int:
    """On a CPU the network needs every core, so workers would gain nothing."""
    return 0 if device.type == "cpu" else min(MOST_WORKERS, max(1, core_count() - 1))


def fresh_batches(samples: Samples, device: torch.device, first: int) -> Generator[Tensor, None, None]:
    """This process's batches, from its `first` on."""
    rank, _, processes = placement()
    dataset: Any = samples
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=itertools.count(first * processes + rank, processes),
        num_workers=worker_count(device),
        pin_memory=device.type == "cuda",
        worker_init_fn=_start_worker,
    )
    with stops_held_back():  # for the fork server and the resource tracker, which start with the workers
        batches: Any = iter(loader)
    try:
        yield from (batch.to(device, non_blocking=True) for batch in batches)
    finally:
        if loader.num_workers:  # left to the end, Python would send them SIGTERM and wait for ever
            batches._shutdown_workers()


def mirrored(samples: Samples, batch: Tensor) -> Tensor:
    return batch.flip(2)[..., samples.mirrored_channels(batch.shape[3]).tolist()]


def reused(
    fresh: Callable[[int], Iterator[Tensor]], mirror: Callable[[Tensor], Tensor], times: int, first_step: int
) -> Generator[Tensor, None, None]:
    """A batch for each step from `first_step` on. Each of `fresh` serves `times` steps, mirrored for every other."""
    span = (times - 1) * REUSE_GAP
    kept: deque[Tensor] = deque(maxlen=span + 1)
    first = max(0, first_step // times - span)
    for number, batch in enumerate(fresh(first), first):
        kept.appendleft(batch)
        for use in range(max(0, first_step - number * times), times):
            earlier = kept[use * REUSE_GAP % len(kept)]
            yield mirror(earlier) if use % 2 else earlier


def _start_worker(_: int) -> None:
    """A signal to the process group reaches the workers too, but the main process decides when to stop."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    cv2.setNumThreads(0)
    if hasattr(os, "nice"):
        os.nice(10)  # the GPU idles whenever the main process waits for a core
