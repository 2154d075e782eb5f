"""`export`, which is here because int8 is calibrated on the samples that training draws."""

from pathlib import Path
from pkgutil import resolve_name

import cv2
import numpy as np

from derain_cli.backends.export import export_graph
from derain_cli.errors import UsageError
from derain_cli.media.atomic import write_bytes
from derain_cli.media.guard import Guard, refuse_existing
from derain_cli.models.registry import REGISTRY, WEIGHTS_FOLDER, weights_file
from derain_cli.networks.weights import Model, load_model
from derain_cli.training.recipe import Data, Recipe
from derain_cli.training.samples import Samples
from derain_cli.training.sources import read_sources, source_files

BUNDLED_PHOTOS = WEIGHTS_FOLDER / "calibration"
CALIBRATION_PATCHES, CALIBRATION_SIDE = 96, 128


def export(
    model: str | Path, out: Path, int8: bool = False, photos: Path | None = None, overwrite: bool = False
) -> None:
    """Write `model` as an ONNX file. int8 is calibrated on synthetic weather over `photos`, or over bundled ones."""
    if out.suffix.lower() != ".onnx":
        raise UsageError(f"{out}: end the name in .onnx")
    if photos and not int8:
        raise UsageError("--clean goes with --int8")
    data = Data(clean=[photos or BUNDLED_PHOTOS], patch=CALIBRATION_SIDE, batch=CALIBRATION_PATCHES)
    source = weights_file(model)
    output = Guard([source, *(source_files(data) if int8 else [])], overwrite).file(out, made_from=[source])
    refuse_existing([output])
    loaded = load_model(model)
    if int8 and "int8" not in loaded.spec.precisions:
        raise UsageError(f"{model}: is not known to stand int8; drop --int8")
    write_bytes(output, export_graph(loaded, _calibration(loaded, data) if int8 else []))


def _calibration(model: Model, data: Data) -> list[np.ndarray]:
    recipe = Recipe(model=model.architecture, data=data)
    samples: Samples = resolve_name(REGISTRY[model.architecture].samples)(read_sources(data), recipe, model.spec, 0)
    inputs, targets = (list(side.copy()) for side in np.split(samples[0], [-samples.TARGET_CHANNELS], axis=3))
    if not model.spec.uses_time:  # what the ranges miss is clipped, so a third get weather three times as strong
        for sample, target in zip(inputs[::3], targets[::3], strict=True):
            sample[..., :3] = cv2.addWeighted(sample[..., :3], 3, target, -2, 0)
    return inputs
