"""Torch's devices, and the precision that each computes natively."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from derain_cli.errors import WeatherfixError, describe
from derain_cli.parallel import placement


def _cuda_device(name: str) -> torch.device:
    own = placement().local_rank % max(torch.cuda.device_count(), 1)
    return torch.device("cuda", int(name.partition(":")[2] or own))


def cuda_obstacle(name: str) -> str | None:
    """Why this build of torch cannot compute on that GPU, if it cannot."""
    with warnings.catch_warnings(action="ignore"):  # they would say the same at length
        device = _cuda_device(name)
        if device.index >= (count := torch.cuda.device_count()):
            return f"torch {torch.__version__} sees {count} CUDA GPUs"
        try:
            (torch.ones(1, device=device) + 1).item()  # a GPU older than the build is listed, but runs no kernel
        except RuntimeError as error:
            return f"torch {torch.__version__} cannot run on {device} ({describe(error)[:80]})"
    return None


def torch_device(name: str) -> torch.device:
    """`name` is cpu, mps, cuda or cuda:N."""
    if name == "mps" and not torch.backends.mps.is_available():
        raise WeatherfixError("device mps: not available on this machine; try --device cpu")
    if not name.startswith("cuda"):
        return torch.device(name)
    if obstacle := cuda_obstacle(name):
        raise WeatherfixError(f"device {name}: not available, as {obstacle}; try --device cpu")
    return _cuda_device(name)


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


@contextmanager
def computing_in(dtype: torch.dtype, device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        if dtype != torch.float32:
            # Some versions of torch would reuse weights cast for the coarse pass, which carry no gradient.
            stack.enter_context(torch.autocast(device.type, dtype, cache_enabled=False))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))  # each thread has a current device of its own
            if dtype == torch.float32:  # convolutions would otherwise round to TF32
                convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
                stack.callback(setattr, convolutions, "fp32_precision", convolutions.fp32_precision)
                convolutions.fp32_precision = "ieee"
        yield


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels last convolves fastest, but on MPS it gives wrong results for slices of channels."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def move_network(network: torch.nn.Module, device: torch.device) -> None:
    network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
