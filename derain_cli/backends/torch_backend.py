"""Running a network with torch, on any device."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from derain_cli.backends.backend import Backend, NotFinite
from derain_cli.backends.devices import computing_in, memory_format, move_network
from derain_cli.media.pixels import peak_of
from derain_cli.models.spec import Spec
from derain_cli.networks.network import AnySize

# Smaller tiles gain less from the cache than they lose to their halos, so memory sets these.
CPU_TILE, CPU_FLOAT32_TILE = 1440, 1024  # 1440² is a whole 1080p frame
GPU_TILE = 2048
CUDA_BATCH = 2  # so four frames of 1080p

_one_at_a_time = threading.Lock()  # a pass uses the whole device, and sets options that are global


class TorchBackend(Backend):
    def __init__(self, network: nn.Module, spec: Spec, device: torch.device, dtype: torch.dtype) -> None:
        move_network(network, device)
        self.network = AnySize(network, spec.size_multiple)
        self.spec, self.device, self.dtype = spec, device, dtype
        side = GPU_TILE if device.type != "cpu" else CPU_FLOAT32_TILE if dtype == torch.float32 else CPU_TILE
        self.tile = side // 2 if spec.uses_time else side
        self.batch = CUDA_BATCH if device.type == "cuda" else 0  # batches only push a CPU out of its cache

    def __call__(self, tiles: Sequence[np.ndarray], guides: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
        dtype = tiles[0].dtype
        carrier = np.uint8 if dtype == np.uint8 else np.float32  # types that every device has
        pixels = torch.from_numpy(np.stack(tiles).astype(carrier, copy=False))
        try:
            with _one_at_a_time:
                return list(self._run(pixels, peak_of(dtype), guides).numpy().astype(dtype, copy=False))
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):  # MPS has only the words
                raise MemoryError(f"{self.device} is out of memory") from error
            raise

    @torch.inference_mode()
    def _run(self, pixels: Tensor, peak: float, guides: Sequence[np.ndarray]) -> Tensor:
        inputs = [pixels.to(self.device) / peak]
        if guides:
            inputs.append(torch.from_numpy(np.stack(guides)).to(self.device))
        layout = memory_format(self.device)
        with computing_in(self.dtype, self.device):
            restored = self.network(*(each.permute(0, 3, 1, 2).contiguous(memory_format=layout) for each in inputs))
        if not restored.sum().isfinite():
            raise NotFinite(self.spec.architecture)
        restored = restored.permute(0, 2, 3, 1).clamp(0, 1)
        return (restored.mul_(peak).round_() if peak > 1 else restored).to(pixels.dtype).contiguous().cpu()
