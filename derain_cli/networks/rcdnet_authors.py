"""Reading the checkpoints that RCDNet's authors publish."""

import pickle
import re
from collections import OrderedDict
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

STAGES = 17
_BACKGROUND_NETS = ["xnet", *(f"x_stage.{stage}" for stage in range(STAGES)), "fxnet"]
_NETS = {name: f"background_nets.{index}" for index, name in enumerate(_BACKGROUND_NETS)} | {
    f"m_stage.{stage}": f"map_nets.{stage}" for stage in range(STAGES)
}
_PRE_ZIP_HEADER = 0x1950A86A20F9469CFC6C, 1001  # the format's magic number and version
_STORED_TYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """A state dict that `torch.save` wrote, on the CPU. Nothing that the file names is imported or called."""
    data = path.read_bytes()
    if data.startswith(b"PK\x03\x04"):
        return torch.load(BytesIO(data), map_location="cpu", weights_only=True)
    return _read_pre_zip(BytesIO(data))


def _read_pre_zip(file: BytesIO) -> dict[str, Tensor]:
    """The format of torch before 1.6, which newer releases refuse to read safely: five pickles, then the numbers."""
    types: dict[str, str] = {}
    magic, version, _, layouts, keys = (_LayoutReader(file, types).load() for _ in range(5))
    if (magic, version) != _PRE_ZIP_HEADER:
        raise ValueError("not a torch checkpoint")
    storages = {}
    for key in keys:
        dtype, count = np.dtype(types[key]), int.from_bytes(file.read(8), "little")
        storages[key] = torch.from_numpy(np.frombuffer(file.read(count * dtype.itemsize), dtype, count).copy())
    return {name: storages[key].as_strided(*layout) for name, (key, *layout) in layouts.items()}


class _LayoutReader(pickle.Unpickler):
    """Gives (storage key, shape, strides, offset) for each tensor, and notes each storage's type in `types`."""

    def __init__(self, file: BytesIO, types: dict[str, str]) -> None:
        super().__init__(file)
        self._types = types

    def find_class(self, module: str, name: str) -> Any:
        stand_ins = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": lambda key, offset, shape, strides, *_: (key, shape, strides, offset),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            **{f"torch.{storage}": dtype for storage, dtype in _STORED_TYPES.items()},
        }
        if f"{module}.{name}" not in stand_ins:
            raise pickle.UnpicklingError(f"{module}.{name} has no place in a state dict")
        return stand_ins[f"{module}.{name}"]

    def persistent_load(self, saved: Any) -> str:
        kind, dtype, key, _, _, view = saved
        if kind != "storage" or dtype not in _STORED_TYPES.values() or view is not None:
            raise pickle.UnpicklingError("not a plain storage")
        self._types[key] = dtype
        return key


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
