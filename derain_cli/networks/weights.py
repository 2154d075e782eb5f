"""A network with its description, and the weights file that holds both."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

import safetensors.torch
from torch import Tensor, nn

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.media.atomic import write_bytes
from derain_cli.media.guard import Output
from derain_cli.models.description import (
    AUTHORS_SUFFIXES,
    CHECKSUM_KEY,
    FORMAT_VERSION,
    METADATA_KEY,
    Description,
    describe_model,
    read_metadata,
    reading,
)
from derain_cli.models.registry import REGISTRY, weights_file
from derain_cli.networks import rcdnet_authors
from derain_cli.networks.network import AnySize, Network


@dataclass
class Model(Description):
    network: Network = field(init=False)

    def __post_init__(self) -> None:
        self.network = resolve_name(REGISTRY[self.architecture].network)(self.typed_settings)

    def stored_tensors(self) -> dict[str, Tensor]:
        halved = REGISTRY[self.architecture].stored_in_half
        return {
            name: (tensor.half() if halved and tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.network.state_dict().items()
        }

    @property
    def checksum(self) -> str:
        return _checksum(self.stored_tensors())


def save_model(model: Model, path: Output | Path) -> None:
    described = {name: getattr(model, name) for name in ("architecture", "settings", "kind", "training")}
    metadata = {METADATA_KEY: json.dumps({"version": FORMAT_VERSION, **described}), CHECKSUM_KEY: model.checksum}
    write_bytes(path, safetensors.torch.save(model.stored_tensors(), metadata))


def _checksum(tensors: dict[str, Tensor]) -> str:
    """SHA-256 of the tensors' bytes, in the order of their names."""
    return hashlib.sha256(b"".join(tensors[name].cpu().numpy().tobytes() for name in sorted(tensors))).hexdigest()


def load_model(source: str | Path) -> Model:
    """Load a registry name, one of our weights files, or a checkpoint from RCDNet's authors."""
    path = weights_file(source)
    if path.suffix.lower() == ".onnx":
        raise UsageError(f"{path}: is an export, which only restores; give the weights file that it was made from")
    with reading(path):
        model = Model(**vars(describe_model(path)))
        if path.suffix.lower() in AUTHORS_SUFFIXES:
            state = rcdnet_authors.convert_state(rcdnet_authors.read_checkpoint(path))
        else:
            state = safetensors.torch.load(path.read_bytes())
            if read_metadata(path).get(CHECKSUM_KEY) not in (None, _checksum(state)):
                raise WeatherfixError(f"{path}: is damaged, as its checksum does not match; copy it again")
        model.network.load_state_dict(state)
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise WeatherfixError(f"{path}: holds weights that are not finite; use another file")
    return model


def load_module(model: str | Path) -> nn.Module:
    """A photo model's network for your own torch code: float RGB (N, 3, H, W) in 0..1, of any size, to the same.

    It is in evaluation mode on the CPU, and can be trained. Its result is not clamped. It makes one coarse pass
    at most, and does not ask the detector.
    """
    loaded = load_model(model)
    if loaded.spec.uses_time:
        raise UsageError(f"{model}: needs other frames, not only a picture; use Restorer.stream")
    if loaded.spec.detects:
        raise UsageError(f"{model}: restores nothing; use Restorer.detect")
    return AnySize(loaded.network, loaded.spec.size_multiple).eval()
