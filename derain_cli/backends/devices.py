"""Choosing a device, and the precision that it computes natively."""

import re
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.parallel import placement


def choose_device(name: str = "auto") -> torch.device:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"unknown device {name!r}; choose auto, cpu, mps, cuda or cuda:N")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if name.startswith("cuda"):
        count = torch.cuda.device_count()
        index = placement().local_rank % max(count, 1) if name == "cuda" else int(name.partition(":")[2])
        if index >= count:
            raise WeatherfixError(f"device {name}: not available, as torch sees {count} CUDA GPUs; try --device cpu")
        return torch.device("cuda", index)
    if name == "mps" and not torch.backends.mps.is_available():
        raise WeatherfixError("device mps: not available on this machine; try --device cpu")
    return torch.device(name)


def fast_dtype(device: torch.device, training: bool = False) -> torch.dtype:
    """Half precision where the hardware has it; emulated, it is slower than float32.

    Training never takes float16, whose narrow range would need loss scaling.
    """
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        if training:
            return torch.bfloat16 if major >= 8 else torch.float32
        return torch.float16 if major >= 7 else torch.float32
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and torch.ops.mkldnn._is_mkldnn_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    enabled = dtype != torch.float32
    return torch.autocast(device.type, dtype if enabled else None, enabled)


def channels_last(network: torch.nn.Module, device: torch.device) -> None:
    """Move a network to `device`, in the memory order that convolves fastest."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def own_stream(device: torch.device) -> AbstractContextManager[None]:
    """On CUDA, queue work on this thread's own stream, so that its transfers overlap other threads' kernels."""
    if device.type != "cuda":
        return nullcontext()
    stream = _stream_of(threading.get_ident(), device)
    stream.wait_stream(torch.cuda.current_stream(device))  # the weights were written there
    return torch.cuda.stream(stream)


@cache
def _stream_of(thread: int, device: torch.device) -> torch.cuda.Stream:
    """Kept, because torch holds a pool of memory for each stream."""
    return torch.cuda.Stream(device)
