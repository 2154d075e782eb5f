"""Pictures of RCDNet's stages."""

import numpy as np
import torch
from torch import Tensor, nn

from derain_cli.backends.devices import torch_device
from derain_cli.backends.torch_backend import TorchBackend
from derain_cli.errors import UsageError
from derain_cli.media.atomic import atomic_folder
from derain_cli.media.guard import Output
from derain_cli.media.images import write_rgb
from derain_cli.media.pixels import grid, shrink_to, to_float, to_uint8
from derain_cli.networks.rcdnet import RcdNet
from derain_cli.networks.weights import load_model
from derain_cli.restore.pipeline import Pipeline
from derain_cli.restore.restorer import Restorer

SIDE = 1024  # every stage's pictures are in memory at once
KERNEL_ZOOM = 8


class _AllStages(nn.Module):
    """Gives the first background, each stage's background and rain, then the last rain maps, as channels."""

    def __init__(self, network: RcdNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor) -> Tensor:
        *stages, _ = self.network.stages(picture)
        layers = [layer for stage in stages for layer in (stage.background, stage.rain) if layer is not None]
        assert stages[-1].maps is not None
        return torch.cat([*layers, stages[-1].maps / (4 * self.network.white)], dim=1)  # a backend clamps to 0..1


class Explainer:
    def __init__(self, restorer: Restorer) -> None:
        if restorer.spec.architecture != "rcdnet":
            raise UsageError(f"{restorer.spec.architecture} has no stages to explain; add --model rcdnet")
        if restorer.treatment.lineup.is_auto:
            raise UsageError("--explain needs rcdnet to run whatever the weather; drop --kind auto")
        network = load_model(restorer.model).network.eval()
        assert isinstance(network, RcdNet)
        self.kernels = network.kernels.detach().permute(1, 2, 3, 0).numpy()
        self.pipeline = Pipeline(
            TorchBackend(_AllStages(network), restorer.spec, torch_device(restorer.device), torch.float32)
        )

    def write(self, folder: Output, before: np.ndarray, after: np.ndarray) -> None:
        """`jobs.STAGE_PICTURES` declares these names."""
        (channels,) = self.pipeline.tiled([to_float(shrink_to(before, SIDE))])
        layers, maps = np.split(channels, [-len(self.kernels)], axis=2)
        pictures = {"final-background": shrink_to(after, SIDE)}
        for index, layer in enumerate(np.split(layers, layers.shape[2] // 3, axis=2), 1):
            pictures[f"stage-{index // 2:02d}-{'rain' if index > 1 and index % 2 else 'background'}"] = layer
        shown = [np.dstack([shrink_to(_stretched(maps[..., n]), SIDE // 2)] * 3) for n in range(maps.shape[2])]
        pictures["rain-maps"] = grid(shown, 4)
        pictures["kernels"] = grid(
            [_stretched(k).repeat(KERNEL_ZOOM, 0).repeat(KERNEL_ZOOM, 1) for k in self.kernels], 4
        )
        with atomic_folder(folder) as draft:
            for name, picture in pictures.items():
                write_rgb(draft / f"{name}.png", np.ascontiguousarray(to_uint8(picture)))


def _stretched(values: np.ndarray) -> np.ndarray:
    return to_uint8((values - values.min()) / (np.ptp(values) + 1e-12))
