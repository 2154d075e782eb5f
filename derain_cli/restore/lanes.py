"""Restoring several pictures at once.

On a CPU, a core with a picture to itself never waits for another. On CUDA, one lane's transfers overlap another's work.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

MOST_LANES = {"cpu": 2, "cuda": 4, "mps": 1}  # each holds a picture in memory; MPS is not safe across threads
LEAST_PER_LANE = 4  # with fewer pictures, cores would idle while the last lane finishes


def lane_count(device_type: str, threads: int, pictures: int) -> int:
    most = max(1, min(MOST_LANES[device_type], pictures // LEAST_PER_LANE))
    return 1 if device_type == "cpu" and threads % most else most


@contextmanager
def lanes(device: torch.device, pictures: int) -> Iterator[int]:
    """How many pictures to restore at once. Meanwhile, torch's threads are divided between that many."""
    threads = torch.get_num_threads()
    count = lane_count(device.type, threads, pictures)
    torch.set_num_threads(max(1, threads // count))
    try:
        yield count
    finally:
        torch.set_num_threads(threads)
