"""A network with its description, and the weights file that holds both."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import safetensors.torch
import torch

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import write_bytes
from derain_cli.media.guard import Output
from derain_cli.models.registry import DEFAULT_MODELS, REGISTRY
from derain_cli.networks import rcdnet_authors
from derain_cli.networks.network import Network
from derain_cli.options import Kind

FORMAT_VERSION = 1
METADATA_KEY = "weatherfix"


@dataclass
class Model:
    architecture: str
    settings: dict[str, Any]
    kind: Kind
    training: dict[str, Any] = field(default_factory=dict)  # empty for weights trained elsewhere
    network: Network = field(init=False)

    def __post_init__(self) -> None:
        self.network = resolve_name(REGISTRY[self.architecture].network)(**self.settings)


def save_model(model: Model, path: Output | Path) -> None:
    described = {name: getattr(model, name) for name in ("architecture", "settings", "kind", "training")}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.network.state_dict().items()}
    metadata = {METADATA_KEY: json.dumps({"version": FORMAT_VERSION, **described})}
    write_bytes(path, safetensors.torch.save(tensors, metadata))


def load_model(source: str | Path) -> Model:
    """Load a registry name, one of our weights files, or a checkpoint from RCDNet's authors."""
    path = REGISTRY[source].shipped_weights if isinstance(source, str) and source in REGISTRY else Path(source)
    if not path.is_file():
        raise WeatherfixError(f"{path}: no such weights file; --model takes a file or one of {', '.join(REGISTRY)}")
    try:
        model = _load_authors(path) if path.suffix.lower() in (".pt", ".pth") else _load_ours(path)
    except (WeatherfixError, PermissionError):
        raise
    except Exception as error:  # a damaged file can fail in any way inside the loaders
        raise WeatherfixError(
            f"{path}: damaged, or not a weights file from `weatherfix train` or RCDNet's authors"
        ) from error
    if not all(parameter.isfinite().all() for parameter in model.network.parameters()):
        raise WeatherfixError(f"{path}: holds weights that are not finite; use another file")
    return model


def _load_ours(path: Path) -> Model:
    with safetensors.safe_open(path, "pt") as file:
        described = json.loads(file.metadata()[METADATA_KEY])
    version = described.pop("version")
    if version != FORMAT_VERSION or described["architecture"] not in REGISTRY:
        raise WeatherfixError(f"{path}: was written by a newer weatherfix (format {version}); upgrade to read it")
    if described["kind"] not in DEFAULT_MODELS:
        raise ValueError(described["kind"])
    model = Model(**described)
    model.network.load_state_dict(safetensors.torch.load_file(path))
    return model


def _load_authors(path: Path) -> Model:
    state = rcdnet_authors.convert_state(torch.load(path, map_location="cpu", weights_only=True))
    model = Model("rcdnet", REGISTRY["rcdnet"].sizes["paper"], "rain")
    model.network.load_state_dict(state)
    return model
