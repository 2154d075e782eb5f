"""Running a network over pictures of any size, tile by tile."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from derain_cli.backends.devices import autocast, own_stream
from derain_cli.media.pixels import peak_of
from derain_cli.networks.network import Network
from derain_cli.parallel import stop_if_abandoned
from derain_cli.restore.tiling import Tile, batches, tiles

# Smaller tiles gain less from the cache than they lose to their halos, so memory sets these.
CPU_TILE, CPU_FLOAT32_TILE = 1440, 1024  # 1440² is a whole 1080p frame
GPU_TILE = 2048
SMALLEST_TILE = 128
CUDA_BATCH = 2  # in whole tiles, so four frames of 1080p


class Runner:
    def __init__(self, network: Network, device: torch.device, dtype: torch.dtype, tile: int | None = None) -> None:
        self.network, self.device, self.dtype = network, device, dtype
        cpu_tile = CPU_FLOAT32_TILE if dtype == torch.float32 else CPU_TILE
        self.tile = tile or (cpu_tile if device.type == "cpu" else GPU_TILE)
        self.batch = CUDA_BATCH if device.type == "cuda" else 0  # batches only push a CPU out of its cache

    @property
    def batch_pixels(self) -> int:
        return self.batch * self.tile**2

    def __call__(self, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Restore (H, W, 3) pictures, keeping their dtypes. Several threads may call at once."""
        restored = [np.empty(rgb.shape, rgb.dtype) for rgb in pictures]
        while True:
            side = self.tile
            cut = tiles(pictures, restored, side, self.network.halo, self.network.size_multiple)
            try:
                for batch in batches(cut, self.batch_pixels):
                    stop_if_abandoned()
                    self._restore(batch)
                return restored
            except torch.OutOfMemoryError:
                if side <= SMALLEST_TILE:
                    raise
                self.tile = min(self.tile, side // 2)

    @torch.inference_mode()
    def _restore(self, batch: list[Tile]) -> None:
        first = batch[0].source
        peak = peak_of(first.dtype)
        carrier = torch.uint8 if first.dtype == np.uint8 else torch.float32  # types that every device has
        staged = torch.empty(len(batch), *first.shape, dtype=carrier, pin_memory=self.device.type == "cuda")
        for pixels, tile in zip(staged.numpy(), batch, strict=True):
            pixels[:] = tile.source
        with own_stream(self.device):
            output = self._forward(staged.to(self.device).float().div_(peak)).clamp_(0, 1)
            if peak > 1:
                output.mul_(peak).round_()
            staged.copy_(output.to(carrier))
        for pixels, tile in zip(staged.numpy(), batch, strict=True):
            tile.destination[:] = pixels[tile.keep]

    def _forward(self, pictures: Tensor) -> Tensor:
        height, width = pictures.shape[1:3]
        batch = pictures.permute(0, 3, 1, 2)
        padding = (0, -width % self.network.size_multiple, 0, -height % self.network.size_multiple)
        if any(padding):
            batch = functional.pad(batch, padding, "replicate")
        with autocast(self.device, self.dtype):
            return self.network(batch).permute(0, 2, 3, 1)[:, :height, :width]
