"""Restoring several pictures at once.

On a CPU, a core with a picture to itself never waits for another. On CUDA, one lane's transfers overlap another's work.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

MOST_LANES = 4  # each holds a picture in memory
LEAST_PER_LANE = 4  # with fewer pictures, cores would idle while the last lane finishes


def lane_count(device_type: str, threads: int, pictures: int) -> int:
    most = max(1, min(MOST_LANES, pictures // LEAST_PER_LANE))
    if device_type == "cpu":
        return max(count for count in range(1, most + 1) if threads % count == 0)
    return most if device_type == "cuda" else 1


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
