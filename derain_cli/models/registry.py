"""The models that weatherfix knows. Listing them does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from derain_cli.models.settings import (
    DetectorSettings,
    RcdNetSettings,
    RganSettings,
    Settings,
    TemporalSettings,
    UIncNetSettings,
)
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
    learns_from: tuple[str, ...] = ("clean", "pairs", "weather_clips")  # a recipe's data, of which it needs one
    also_takes: tuple[str, ...] = ("layers", "val")
    validation: str = "derain_cli.training.validation:Restoring"
    stored_in_half: bool = False

    @property
    def shipped_weights(self) -> Path:
        return WEIGHTS_FOLDER / f"{self.name}.safetensors"

    @property
    def paper_recipe(self) -> Path:
        return WEIGHTS_FOLDER / "paper" / f"{self.name}.toml"

    @property
    def shipped_export(self) -> Path:
        return self.shipped_weights.with_suffix(".onnx")


_UINCNET_PAPER = {"widths": [64, 128, 256, 512], "depths": [2, 2, 2, 2], "inception_blocks": 7, "guided": False}

REGISTRY = {
    entry.name: entry
    for entry in [
        Entry(
            "sgan",
            "snow",
            "U-IncNet, trained with an F-measure loss",
            settings=UIncNetSettings,
            network="derain_cli.networks.uincnet:Sgan",
            objective="derain_cli.training.objectives:SganObjective",
            sizes={
                "small": {"widths": [32, 64, 128], "depths": [1, 1, 1], "inception_blocks": 3, "guided": True},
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
                "small": {"widths": [32, 64, 128], "depths": [1, 1, 1], "inception_blocks": 2, "guided": True}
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
            learns_from=("clean", "clips", "weather_clips"),
            also_takes=(),
        ),
        Entry(
            "detector",
            "auto",
            "Says whether snow, rain or nothing is falling",
            settings=DetectorSettings,
            network="derain_cli.networks.detector:Detector",
            objective="derain_cli.training.objectives:DetectorObjective",
            sizes={"small": {"tap_width": 64, "backbone": "timm/mobilenetv3_large_100.ra_in1k"}},
            samples="derain_cli.training.views:Views",
            precisions=("float32",),
            learns_from=("clean",),
            also_takes=("snow", "rain", "clips", "layers"),
            validation="derain_cli.training.validation:Judging",
            stored_in_half=True,
        ),
    ]
}
DEFAULT_MODELS: dict[Kind, str] = {"snow": "sgan", "rain": "rgan"}
DEFAULT_VIDEO_MODEL = "temporal"
DEFAULT_DETECTOR = "detector"


def weights_file(source: str | Path) -> Path:
    """The file that a registry name or a path stands for."""
    return REGISTRY[source].shipped_weights if isinstance(source, str) and source in REGISTRY else Path(source)
