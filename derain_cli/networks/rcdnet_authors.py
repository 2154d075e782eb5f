"""Reading the checkpoints that RCDNet's authors publish."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

STAGES = 17
_BACKGROUND_NETS = ["xnet", *(f"x_stage.{stage}" for stage in range(STAGES)), "fxnet"]
_NETS = {name: f"background_nets.{index}" for index, name in enumerate(_BACKGROUND_NETS)} | {
    f"m_stage.{stage}": f"map_nets.{stage}" for stage in range(STAGES)
}


def convert_state(theirs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Their state dict as one for our `paper` RcdNet, less the entries that their network never reads."""
    ours = {
        "feature_kernels": theirs["w_z_f"],
        "first_kernels": theirs["weight0"],
        "kernels": theirs["conv"][1],
        "rain_threshold": theirs["tau"],
        "map_thresholds": torch.stack([theirs[f"m_stage.{stage}.tau"].flatten() for stage in range(STAGES)]),
        "map_steps": theirs["eta11"].flatten(),
        "background_steps": torch.cat([theirs["eta2"], theirs["eta12"].flatten()]),
    }
    for key, value in theirs.items():
        match = re.fullmatch(r"(.+)\.res[xm](\d)\.(.+)", key)
        if match and match[1] in _NETS:
            ours[f"{_NETS[match[1]]}.{int(match[2]) - 1}.{match[3]}"] = value
    return ours
