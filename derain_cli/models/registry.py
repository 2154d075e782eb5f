"""The models that weatherfix knows. Listing them does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from derain_cli.errors import UsageError
from derain_cli.models.settings import RcdNetSettings, RganSettings, Settings, TemporalSettings, UIncNetSettings
from derain_cli.options import Kind, Size, Weather

_PACKAGE = Path(__file__).parents[1]
# The wheel carries the weights inside the package; a checkout has them beside it.
WEIGHTS_FOLDER = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Weather
    summary: str
    settings: type[Settings]
    network: str  # "module:class", imported when needed
    objective: str
    sizes: dict[Size, dict[str, Any]]  # the settings' fields
    samples: str = "derain_cli.training.patches:Patches"
    precisions: tuple[str, ...] = ("float32", "half", "int8")  # that our weights for it stand
    context: tuple[int, int] = (0, 0)  # the most frames that it looks back and ahead

    @property
    def shipped_weights(self) -> Path:
        return WEIGHTS_FOLDER / f"{self.name}.safetensors"

    @property
    def shipped_export(self) -> Path:
        return self.shipped_weights.with_suffix(".onnx")


_UINCNET_PAPER = {"widths": [64, 128, 256, 512], "depths": [2, 2, 2, 2], "inception_blocks": 7}

REGISTRY = {
    entry.name: entry
    for entry in [
        Entry(
            "sgan",
            "snow",
            "U-IncNet, trained with an F-measure loss",
            settings=UIncNetSettings,
            network="derain_cli.networks.uincnet:UIncNet",
            objective="derain_cli.training.objectives:SganObjective",
            sizes={
                "small": {"widths": [32, 64, 128], "depths": [1, 1, 1], "inception_blocks": 3},
                "paper": _UINCNET_PAPER,
            },
        ),
        Entry(
            "rgan",
            "rain",
            "U-IncNet, then a ResNet refiner",
            settings=RganSettings,
            network="derain_cli.networks.rgan:Rgan",
            objective="derain_cli.training.objectives:RganObjective",
            sizes={
                "small": {"widths": [32, 64, 128], "depths": [1, 1, 1], "inception_blocks": 2}
                | {"refiner_width": 32, "refiner_blocks": 2, "refiner_layout": "half"},
                "paper": _UINCNET_PAPER | {"refiner_width": 64, "refiner_blocks": 9, "refiner_layout": "pix2pix"},
            },
        ),
        Entry(
            "rcdnet",
            "rain",
            "Unrolled dictionary model that can explain its result",
            settings=RcdNetSettings,
            network="derain_cli.networks.rcdnet:RcdNet",
            objective="derain_cli.training.objectives:RcdNetObjective",
            sizes={
                "small": {"stages": 3, "blocks": 1, "maps": 16, "carried": 13, "white": 8},
                "paper": {"stages": 17, "blocks": 4, "maps": 32, "carried": 32, "white": 255},
            },
            precisions=("float32", "half"),  # the picture passes through its layers, so int8 costs a decibel
        ),
        Entry(
            "temporal",
            "both",
            "For video: follows motion, and copies detail from other frames",
            settings=TemporalSettings,
            network="derain_cli.networks.temporal:Temporal",
            objective="derain_cli.training.objectives:TemporalObjective",
            sizes={"small": {"widths": [32, 48, 64, 96], "depths": [0, 1, 1, 1]}},
            samples="derain_cli.training.sequences:Sequences",
            context=(26, 11),
        ),
    ]
}
DEFAULT_MODELS: dict[Kind, str] = {"snow": "sgan", "rain": "rgan"}
DEFAULT_VIDEO_MODEL = "temporal"


def weights_file(source: str | Path) -> Path:
    """The file that a registry name or a path stands for."""
    return REGISTRY[source].shipped_weights if isinstance(source, str) and source in REGISTRY else Path(source)


def choose_model(kind: Kind | None, model: str | Path | None) -> str | Path:
    """The model that `--kind` and `--model` ask for."""
    if kind is not None and kind not in DEFAULT_MODELS:
        raise UsageError(f"unknown kind {kind!r}; choose snow or rain")
    if model is not None:
        return model
    if kind is None:
        raise UsageError("say what to remove: --kind snow, --kind rain or --model NAME")
    return DEFAULT_MODELS[kind]
