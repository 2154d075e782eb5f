"""What a weights file says about itself."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from derain_cli.errors import WeatherfixError
from derain_cli.models.registry import DEFAULT_MODELS, REGISTRY, weights_file
from derain_cli.models.settings import Settings
from derain_cli.models.spec import COARSE_ABOVE, Spec
from derain_cli.options import Weather

FORMAT_VERSION = 2  # version 1 differs only in having no guided networks
METADATA_KEY = "weatherfix"
CHECKSUM_KEY = "weatherfix_sha256"  # a key of its own, which release 0.1.0 passes over
AUTHORS_SUFFIXES = (".pt", ".pth")


@dataclass
class Description:
    architecture: str
    settings: dict[str, Any]
    kind: Weather
    training: dict[str, Any] = field(default_factory=dict)  # empty for weights trained elsewhere

    @property
    def typed_settings(self) -> Settings:
        return REGISTRY[self.architecture].settings(**self.settings)

    @property
    def spec(self) -> Spec:
        entry, settings = REGISTRY[self.architecture], self.typed_settings
        # Weights trained elsewhere give their authors' function: in float32, and at one scale.
        precisions = list(entry.precisions) if self.training else ["float32"]
        guided = self.settings.get("guided", False)
        coarse_above = COARSE_ABOVE if self.training and entry.kind in DEFAULT_MODELS and not guided else None
        geometry = settings.size_multiple, settings.halo
        return Spec(self.architecture, self.kind, *geometry, precisions, coarse_above, *entry.context, guided)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file and the likely cause if reading it as a model fails."""
    if not path.is_file():
        raise WeatherfixError(f"{path}: no such weights file; --model takes a file or one of {', '.join(REGISTRY)}")
    try:
        yield
    except (WeatherfixError, PermissionError, MemoryError):
        raise
    except Exception as error:  # a damaged file can fail in any way inside the loaders
        raise WeatherfixError(
            f"{path}: damaged, or not a weights file from `weatherfix train`, `weatherfix export` or RCDNet's authors"
        ) from error


def parse_metadata(path: Path, metadata: dict[str, str]) -> dict[str, Any]:
    """Our record among a file's metadata, without its version."""
    record = json.loads(metadata[METADATA_KEY])
    version = record.pop("version")
    if version not in range(1, FORMAT_VERSION + 1) or record["architecture"] not in REGISTRY:
        raise WeatherfixError(f"{path}: was written by a newer weatherfix (format {version}); upgrade to read it")
    if record["kind"] not in get_args(Weather):
        raise ValueError(record["kind"])
    return record


def read_metadata(path: Path) -> dict[str, str]:
    """The header is JSON after its length. `safetensors.safe_open` would refuse a name that is not UTF-8."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        return json.loads(file.read(min(length, path.stat().st_size)))["__metadata__"]


def describe_model(source: str | Path) -> Description:
    """Describe a registry name, one of our weights files, or a checkpoint from RCDNet's authors."""
    path = weights_file(source)
    with reading(path):
        if path.suffix.lower() in AUTHORS_SUFFIXES:
            return Description("rcdnet", REGISTRY["rcdnet"].sizes["paper"], "rain")
        return Description(**parse_metadata(path, read_metadata(path)))
