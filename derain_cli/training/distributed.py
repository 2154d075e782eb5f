"""Keeping torchrun's processes in step. In a plain run these do nothing."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed

from derain_cli.parallel import placement


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if placement().world_size == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # Optimisers import this later, when its default arguments would keep the group and its threads alive into exit.
    importlib.import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def average(tensors: list[Tensor]) -> None:
    """Replace each tensor with its mean over the processes, in one exchange."""
    if placement().world_size > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(total.view(tensor.shape) / placement().world_size)


def largest(values: list[float], device: torch.device) -> list[float]:
    """Each value's maximum over the processes."""
    if placement().world_size == 1:
        return values
    shared = torch.tensor(values, dtype=torch.float64, device=device)
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return shared.tolist()
