"""Replaying a step as one CUDA graph. Launched one by one, a small network's kernels leave a GPU mostly idle."""

from collections.abc import Callable

import torch
from torch import Tensor

PLAIN_CALLS = 3  # in which cuDNN picks its kernels and the optimisers make their state


class Graphed:
    """Stands for `step`, which takes one shape, never waits for the GPU and reads all that varies from its memory."""

    def __init__(self, step: Callable[[Tensor], Tensor], device: torch.device) -> None:
        self.step, self.device = step, device
        self.stream, self.graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        self.calls = 0

    def __call__(self, batch: Tensor) -> Tensor:
        self.calls += 1
        with torch.cuda.device(self.device):
            if self.calls <= PLAIN_CALLS:
                return self._warm_up(batch)
            if self.calls == PLAIN_CALLS + 1:
                self._record(batch)
            self.batch.copy_(batch)
            self.graph.replay()
        return self.outcome

    def _warm_up(self, batch: Tensor) -> Tensor:
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            outcome = self.step(batch)
        torch.cuda.synchronize()
        return outcome

    def _record(self, batch: Tensor) -> None:
        self.batch = torch.empty_like(batch)
        # The loader's thread goes on pinning memory meanwhile, which the default mode forbids.
        with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
            self.outcome = self.step(self.batch)
