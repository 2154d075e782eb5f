"""A training run's settings: a TOML recipe that flags override."""

import inspect
import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    field_validator,
    model_validator,
)
from pydantic import ValidationError as PydanticError

from derain_cli.errors import UsageError
from derain_cli.models.registry import REGISTRY
from derain_cli.options import Kind, SideBySide, Size
from derain_cli.weather.shares import USUAL, Share, Shares

Folder = Annotated[Path, Field(strict=False)]
DEFAULT_STEPS = 20_000
SOURCES = ("clean", "pairs", "layers", "val", "clips", "weather_clips", "snow", "rain")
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
    clips: list[Folder] = []
    weather_clips: list[Folder] = []
    snow: list[Folder] = []
    rain: list[Folder] = []
    set_aside_every: Annotated[int, Field(ge=2)] = 25
    augment: bool = True  # without it, patches are plain cuts from the pairs
    patch: Annotated[int, Field(ge=16, multiple_of=16)] = 96
    batch: PositiveInt = 8
    reuse: Annotated[int, Field(ge=1, le=16)] = 1


class Mix(Section):
    """How often each kind of sample is drawn, relative to the others. Kinds without data are left out."""

    synthetic: NonNegativeFloat = 0.5
    weather_free: NonNegativeFloat = 0.15
    lookalikes: NonNegativeFloat = 0.04
    layers: NonNegativeFloat = 0.1
    lifted: NonNegativeFloat = 0.15
    pairs: NonNegativeFloat = 0.1


class Optimiser(Section):
    name: Literal["muon", "adam"] = "muon"
    learning_rate: PositiveFloat = 1e-3
    betas: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], Field(min_length=2, max_length=2)] = [0.9, 0.99]
    gradient_limit: NonNegativeFloat = 100  # on the norm; 0 for none
    discriminator_rate: PositiveFloat = 2e-4
    weight_decay: NonNegativeFloat = 0.05
    backbone_rate: Share = 0.1  # of the learning rate, for layers that start from ImageNet weights
    warmup_steps: NonNegativeInt = 200
    decay_share: Share = 0.6
    drops: NonNegativeInt = 0
    drop_factor: Share = 0.2


class Loss(Section):
    adversarial_share: Share = 0.03
    pixel: NonNegativeFloat = 100
    l1: NonNegativeFloat = 20
    adversarial: NonNegativeFloat = 0.05
    discriminator: Literal["pixel", "patch"] = "pixel"
    feature_matching: NonNegativeFloat = 0
    f_measure: NonNegativeFloat = 0.5
    mask_threshold: PositiveFloat = 0.04
    gradient: NonNegativeFloat = 10
    gradient_alpha: NonNegativeFloat = 2
    ssim: NonNegativeFloat = 2
    refiner_trains_first: bool = True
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
    frozen_norm_share: Share = 0
    merge_steps: NonNegativeInt = 0
    data: Data = Data()
    mix: Mix = Mix()
    synthesis: Shares = USUAL
    network: dict[str, Any] = {}  # departures from the chosen size
    optimiser: Optimiser = Optimiser()
    loss: Loss = Loss()

    @field_validator("network")
    @classmethod
    def _given(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if value is not None}  # version 1 checkpoints list all

    @field_validator("synthesis", mode="before")
    @classmethod
    def _drawn_today(cls, shares: Any) -> Any:
        if isinstance(shares, dict) and (version := shares.get("version", USUAL.version)) != USUAL.version:
            raise ValueError(f"this weatherfix draws version {USUAL.version}, not {version!r}; drop synthesis.version")
        return shares

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.model not in REGISTRY:
            raise ValueError(f"unknown model {self.model!r}; choose one of {', '.join(REGISTRY)}")
        if self.size not in REGISTRY[self.model].sizes:
            raise ValueError(f"{self.model} has no size {self.size}")
        if self.steps and self.minutes:
            raise ValueError("give steps or minutes, not both")
        entry, data = REGISTRY[self.model], self.data
        given = [name for name in SOURCES if getattr(data, name)]
        if idle := [name for name in given if name not in entry.learns_from + entry.also_takes]:
            raise ValueError(f"{self.model} has no use for {_flag(idle[0])}; drop it")
        if not data.augment and "pairs" not in entry.learns_from:
            raise ValueError(f"{self.model} takes no plain pairs; drop data.augment")
        if not data.augment and (idle := [name for name in given if name not in ("pairs", "val")]):
            raise ValueError(f"with data.augment = false only pairs are learned from; drop {_flag(idle[0])}")
        wanted = entry.learns_from if data.augment else ("pairs",)
        if not set(given) & set(wanted):
            raise ValueError(f"nothing to learn from; give {' or '.join(map(_flag, wanted))}")
        if self.kind and entry.kind == "auto":
            raise ValueError(f"{self.model} learns every kind; drop --kind")
        if data.targets and len(data.pairs) != 1:
            raise ValueError("--targets goes with exactly one --pairs folder")
        if foreign := self.network.keys() - inspect.signature(entry.settings).parameters.keys():
            raise ValueError(f"{self.model} has no setting network.{min(foreign)}")
        try:
            TypeAdapter(entry.settings).validate_json(json.dumps(self.network_settings, default=str), strict=True)
        except PydanticError as error:
            raise ValueError(_first_problem(error, "network")) from error
        return self

    @property
    def network_settings(self) -> dict[str, Any]:
        usual = REGISTRY[self.model].sizes[self.size]
        match self.network.get("widths"):
            case [_] if "guided" in usual:  # a lone level has no place for a guide
                usual = usual | {"guided": False}
        return usual | self.network

    def share_done(self, step: int, seconds: float) -> float:
        return seconds / (60 * self.minutes) if self.minutes else step / (self.steps or DEFAULT_STEPS)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))


def _flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _first_problem(error: PydanticError, *table: str) -> str:
    problem = error.errors()[0]
    cause = "unknown setting" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, [*table, *problem['loc']]))}: {cause}" if problem["loc"] else cause


def find_recipe(name: str, model: str) -> Path:
    """The file that `--recipe` stands for."""
    if name != "paper":
        return Path(name)
    published = [entry.name for entry in REGISTRY.values() if "paper" in entry.sizes]
    if model not in published:
        raise UsageError(f"{model} has no paper recipe; there is one for each of {', '.join(published)}")
    return REGISTRY[model].paper_recipe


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
        raise UsageError(f"{path}: " * bool(path) + _first_problem(error)) from error


def _merged(settings: Any, overrides: dict[str, Any]) -> Any:
    if not isinstance(settings, dict):
        return settings  # left for validation to refuse
    return settings | {
        key: _merged(settings.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in overrides.items()
        if value is not None
    }
