"""A training run's settings: a TOML recipe that flags override."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic import ValidationError as PydanticError

from derain_cli.errors import UsageError
from derain_cli.models.registry import REGISTRY
from derain_cli.options import Kind, SideBySide, Size

Share = Annotated[float, Field(ge=0, le=1)]
Folder = Annotated[Path, Field(strict=False)]
Width = Annotated[int, Field(gt=0, multiple_of=4)]
DEFAULT_STEPS = 20_000
RECIPE_NAME = "recipe.toml"  # in a run folder


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)


class Data(Section):
    clean: list[Folder] = []
    pairs: list[Folder] = []
    targets: Folder | None = None
    val: Folder | None = None
    val_targets: Folder | None = None
    side_by_side: SideBySide | None = None
    layers: list[Folder] = []
    patch: Annotated[int, Field(ge=16, multiple_of=16)] = 96
    batch: PositiveInt = 8
    reuse: Annotated[int, Field(ge=1, le=16)] = 1


class Mix(Section):
    """How often each kind of sample is drawn, relative to the others. Kinds without data are left out."""

    synthetic: NonNegativeFloat = 0.5
    weather_free: NonNegativeFloat = 0.15
    layers: NonNegativeFloat = 0.1
    lifted: NonNegativeFloat = 0.15
    pairs: NonNegativeFloat = 0.1


class NetworkChanges(Section):
    """Departures from the chosen size."""

    widths: Annotated[list[Width], Field(min_length=1, max_length=4)] | None = None
    depths: list[NonNegativeInt] | None = None
    inception_blocks: NonNegativeInt | None = None
    refiner_width: Width | None = None
    refiner_blocks: NonNegativeInt | None = None
    stages: PositiveInt | None = None
    blocks: PositiveInt | None = None
    maps: PositiveInt | None = None
    carried: PositiveInt | None = None


class Optimiser(Section):
    name: Literal["muon", "adam"] = "muon"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.05
    warmup_steps: NonNegativeInt = 200
    decay_share: Share = 0.6


class Loss(Section):
    adversarial_share: Share = 0.03
    pixel: NonNegativeFloat = 100
    l1: NonNegativeFloat = 20
    adversarial: NonNegativeFloat = 0.05
    f_measure: NonNegativeFloat = 0.5
    mask_threshold: PositiveFloat = 0.04
    gradient: NonNegativeFloat = 10
    gradient_alpha: NonNegativeFloat = 0.5
    ssim: NonNegativeFloat = 2
    stage_background: NonNegativeFloat = 0.1
    stage_rain: NonNegativeFloat = 0.1
    final_rain: NonNegativeFloat = 1
    stage_error: Literal["mse", "rmse"] = "mse"


class Recipe(Section):
    model: str
    kind: Kind | None = None
    size: Size = "small"
    init: str | None = None
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    seed: NonNegativeInt = 0
    validate_every: PositiveInt = 500
    data: Data = Data()
    mix: Mix = Mix()
    network: NetworkChanges = NetworkChanges()
    optimiser: Optimiser = Optimiser()
    loss: Loss = Loss()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.model not in REGISTRY:
            raise ValueError(f"unknown model {self.model!r}; choose one of {', '.join(REGISTRY)}")
        if self.steps and self.minutes:
            raise ValueError("give steps or minutes, not both")
        if not (self.data.clean or self.data.pairs):
            raise ValueError("nothing to learn from; give --clean PHOTOS, --pairs FOLDER or both")
        if self.data.targets and len(self.data.pairs) != 1:
            raise ValueError("--targets goes with exactly one --pairs folder")
        settings = self.network_settings
        if foreign := settings.keys() - REGISTRY[self.model].sizes[self.size].keys():
            raise ValueError(f"{self.model} has no setting network.{min(foreign)}")
        if len(settings.get("widths", [])) != len(settings.get("depths", [])):
            raise ValueError("network.widths and network.depths must be of one length")
        return self

    @property
    def network_settings(self) -> dict[str, Any]:
        return REGISTRY[self.model].sizes[self.size] | self.network.model_dump(exclude_none=True)

    def share_done(self, step: int, seconds: float) -> float:
        return seconds / (60 * self.minutes) if self.minutes else step / (self.steps or DEFAULT_STEPS)

    def to_toml(self) -> str:
        def lines(table: dict[str, Any]) -> list[str]:
            plain = {key: value for key, value in table.items() if not isinstance(value, dict)}
            return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in plain.items()]

        settings = self.model_dump(mode="json", exclude_none=True)
        text = lines(settings)
        for name, table in settings.items():
            if isinstance(table, dict) and table:
                text += ["", f"[{name}]", *lines(table)]
        return "\n".join(text) + "\n"


def load_recipe(path: Path | None, **overrides: Any) -> Recipe:
    """The recipe at `path`, or the defaults, with `overrides` on top. An override of None changes nothing."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: is not valid TOML: {error}") from error
    if overrides.get("model") and settings.get("model", overrides["model"]) != overrides["model"]:
        raise UsageError(f"{path}: is a recipe for {settings['model']}, not {overrides['model']}")
    if overrides.get("steps") is not None or overrides.get("minutes") is not None:
        settings |= {"steps": None, "minutes": None}
    try:
        return Recipe.model_validate(_merged(settings, overrides))
    except PydanticError as error:
        problem = error.errors()[0]
        cause = "unknown setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        parts = [str(path or ""), ".".join(map(str, problem["loc"])), cause.removeprefix("Value error, ")]
        raise UsageError(": ".join(filter(None, parts))) from error


def _merged(settings: Any, overrides: dict[str, Any]) -> Any:
    if not isinstance(settings, dict):
        return settings  # left for validation to refuse
    return settings | {
        key: _merged(settings.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in overrides.items()
        if value is not None
    }
