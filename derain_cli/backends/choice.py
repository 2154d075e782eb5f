"""Which backend runs a model."""

import ctypes
import re
import sys
from pathlib import Path

from derain_cli.backends.backend import Backend
from derain_cli.errors import UsageError
from derain_cli.models.registry import REGISTRY
from derain_cli.options import Precision


def has_nvidia_gpu() -> bool:
    """Asks the driver, since importing torch to ask would take longer than restoring a photo."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


def settle_device(name: str) -> tuple[str, list[str]]:
    """`name` with `auto` decided, and notes on why a GPU is passed over. MPS is used only on request."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"unknown device {name!r}; choose auto, cpu, mps, cuda or cuda:N")
    if name != "auto" or not has_nvidia_gpu():
        return "cpu" if name == "auto" else name, []
    from derain_cli.backends.devices import cuda_obstacle

    obstacle = cuda_obstacle("cuda")
    return ("cpu", [f"using the CPU, as {obstacle}"]) if obstacle else ("cuda", [])


def is_export(model: str | Path) -> bool:
    return Path(model).suffix.lower() == ".onnx"


def open_backend(model: str | Path, device: str, precision: Precision) -> Backend:
    """`device` is a settled one."""
    shipped = isinstance(model, str) and model in REGISTRY and device == "cpu" and precision == "auto"
    if shipped or is_export(model):
        from derain_cli.backends.onnx_backend import OnnxBackend

        if device != "cpu":
            raise UsageError(f"{model}: an export runs on the CPU; drop --device, or give its weights file")
        backend = OnnxBackend(REGISTRY[str(model)].shipped_export if shipped else Path(model))
        if precision not in ("auto", backend.precision):
            raise UsageError(f"{model}: is in {backend.precision}; drop --precision, or give its weights file")
        return backend

    import torch

    from derain_cli.backends.devices import fast_dtype, torch_device
    from derain_cli.backends.torch_backend import TorchBackend
    from derain_cli.networks.weights import load_model

    chosen, loaded = torch_device(device), load_model(model)
    loaded.network.eval().requires_grad_(False).fold_batch_norm()
    half = precision == "auto" and "half" in loaded.spec.precisions
    return TorchBackend(loaded.network, loaded.spec, chosen, fast_dtype(chosen) if half else torch.float32)
