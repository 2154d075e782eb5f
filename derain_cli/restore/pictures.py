"""Pictures about a restoration: before and after, and RCDNet's stages."""

import numpy as np
import torch
from torch import Tensor

from derain_cli.errors import UsageError
from derain_cli.media.atomic import atomic_folder
from derain_cli.media.guard import Output
from derain_cli.media.images import write_rgb
from derain_cli.media.pixels import grid, shrink_to, to_float, to_uint8
from derain_cli.networks.rcdnet import RcdNet
from derain_cli.restore.restorer import Restorer

COMPARE_SIDE = 2048
EXPLAIN_SIDE = 1024  # the stages are computed on the whole picture at once
KERNEL_ZOOM = 8


def write_comparison(output: Output, before: np.ndarray, after: np.ndarray) -> None:
    write_rgb(output, grid([to_uint8(shrink_to(rgb, COMPARE_SIDE)) for rgb in (before, after)], 2))


def explainable(restorer: Restorer) -> RcdNet:
    if not isinstance(restorer.model.network, RcdNet):
        raise UsageError(f"{restorer.model.architecture} has no stages to explain; add --model rcdnet")
    return restorer.model.network


def write_explanation(folder: Output, restorer: Restorer, rgb: np.ndarray) -> None:
    """Write each stage's background and rain layer, the last stage's rain maps, and the kernels."""
    with atomic_folder(folder) as draft:
        _write_stages(draft, restorer, rgb)


@torch.inference_mode()
def _write_stages(folder: Output, restorer: Restorer, rgb: np.ndarray) -> None:
    """`jobs.STAGE_PICTURES` declares these names."""
    network = explainable(restorer)
    picture = torch.from_numpy(to_float(shrink_to(rgb, EXPLAIN_SIDE))).permute(2, 0, 1)[None].to(restorer.device)
    for index, stage in enumerate(network.stages(picture)):
        name = "final" if index > len(network.map_nets) else f"stage-{index:02d}"
        write_rgb(folder / f"{name}-background.png", _pixels(stage.background[0]))
        if stage.rain is not None and stage.maps is not None:
            write_rgb(folder / f"{name}-rain.png", _pixels(stage.rain[0]))
            maps = stage.maps[0]
    shown = [shrink_to(_pixels(_stretched(rain_map).expand(3, -1, -1)), EXPLAIN_SIDE // 2) for rain_map in maps]
    write_rgb(folder / "rain-maps.png", grid(shown, 4))
    kernels = [_pixels(_stretched(kernel)) for kernel in network.kernels.transpose(0, 1)]
    write_rgb(folder / "kernels.png", grid([k.repeat(KERNEL_ZOOM, 0).repeat(KERNEL_ZOOM, 1) for k in kernels], 4))


def _stretched(values: Tensor) -> Tensor:
    return (values - values.min()) / (values.max() - values.min() + 1e-12)


def _pixels(picture: Tensor) -> np.ndarray:
    return to_uint8(picture.permute(1, 2, 0).contiguous().cpu().numpy())
