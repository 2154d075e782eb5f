"""Running a network over a picture of any size, tile by tile."""

from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from derain_cli.media.pixels import peak_of
from derain_cli.models.devices import autocast
from derain_cli.models.network import Network
from derain_cli.restore.tiling import spans

CPU_TILE = 1024  # smaller tiles gain less from the cache than they lose to their halos
GPU_TILE = 2048
SMALLEST_TILE = 128


class Runner:
    def __init__(self, network: Network, device: torch.device, dtype: torch.dtype, tile: int | None = None) -> None:
        self.network, self.device, self.dtype = network, device, dtype
        self.tile = tile or (CPU_TILE if device.type == "cpu" else GPU_TILE)

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """Restore (H, W, 3) pixels, keeping their dtype."""
        while True:
            tile = self.tile
            try:
                return self._run_tiles(rgb, tile)
            except torch.OutOfMemoryError:
                if tile <= SMALLEST_TILE:
                    raise
                self.tile = tile // 2

    @torch.inference_mode()
    def _run_tiles(self, rgb: np.ndarray, tile: int) -> np.ndarray:
        restored = np.empty(rgb.shape, rgb.dtype)
        peak = peak_of(rgb.dtype)
        carrier = np.uint8 if rgb.dtype == np.uint8 else np.float32  # types that every device has
        axes = [spans(length, tile, self.network.halo, self.network.size_multiple) for length in rgb.shape[:2]]
        for rows, columns in product(*axes):
            pixels = torch.from_numpy(rgb[rows.read, columns.read].astype(carrier, order="C"))
            picture = pixels.to(self.device).float().div_(peak)
            output = self._forward(picture)[rows.keep, columns.keep].clamp_(0, 1)
            if peak > 1:
                output.mul_(peak).round_()
            restored[rows.write, columns.write] = output.to(pixels.dtype).cpu().numpy()
        return restored

    def _forward(self, picture: Tensor) -> Tensor:
        height, width = picture.shape[:2]
        batch = picture[None].permute(0, 3, 1, 2)
        padding = (0, -width % self.network.size_multiple, 0, -height % self.network.size_multiple)
        if any(padding):
            batch = functional.pad(batch, padding, "replicate")
        with autocast(self.device, self.dtype):
            return self.network(batch)[0].permute(1, 2, 0)[:height, :width]
