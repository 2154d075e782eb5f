"""Each architecture's settings, and the geometry that follows from them."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

RefinerLayout = Literal["pix2pix", "half", "unet", "uincnet"]


class Settings(Protocol):
    @property
    def size_multiple(self) -> int:
        """The network takes heights and widths that are multiples of this."""

    @property
    def halo(self) -> int:
        """The context that a tile needs for its seams not to show."""


def _require(least: int, **settings: int) -> None:
    for name, value in settings.items():
        if value < least:
            raise ValueError(f"network.{name} must be {least} or more")


@dataclass(frozen=True)
class Levels:
    """Level i of a U-Net has `widths[i]` channels, and `depths[i]` residual blocks each way."""

    widths: list[int]
    depths: list[int]

    def __post_init__(self) -> None:
        if not 1 <= len(self.widths) <= 4 or any(width < 4 or width % 4 for width in self.widths):
            raise ValueError("network.widths must be one to four multiples of 4")
        if len(self.widths) != len(self.depths):
            raise ValueError("network.widths and network.depths must be of one length")
        _require(0, depths=min(self.depths))


@dataclass(frozen=True)
class UIncNetSettings(Levels):
    inception_blocks: int
    guided: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(0, inception_blocks=self.inception_blocks)
        if self.guided and len(self.widths) < 2:
            raise ValueError("a guide needs two or more network.widths; set network.guided = false")

    @property
    def size_multiple(self) -> int:
        return max(4, 2 ** len(self.widths))

    @property
    def halo(self) -> int:
        return 6 * self.size_multiple + 16 * self.guided  # the merge looks further


@dataclass(frozen=True)
class RganSettings(UIncNetSettings):
    refiner_width: int
    refiner_blocks: int  # with none there is no refiner
    refiner_layout: RefinerLayout  # "unet" and "uincnet" have the first generator's widths and depths
    refiner_sees_input: bool = True
    first_generator: bool = True  # without it, the refiner works on the rainy picture

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(4, refiner_width=self.refiner_width)
        _require(0, refiner_blocks=self.refiner_blocks)
        if not self.first_generator and not self.refiner_blocks:
            raise ValueError("no generator is left; set network.first_generator = true or network.refiner_blocks")

    @property
    def halo(self) -> int:
        chained = self.first_generator and self.refiner_blocks and self.refiner_layout in ("unet", "uincnet")
        return super().halo * (2 if chained else 1)


@dataclass(frozen=True)
class RcdNetSettings:
    stages: int
    blocks: int  # in each proximal network
    maps: int  # of rain
    carried: int  # features beside the background
    white: float  # pictures are scaled to 0..white inside

    def __post_init__(self) -> None:
        _require(1, **vars(self))

    @property
    def size_multiple(self) -> int:
        return 1

    @property
    def halo(self) -> int:
        return min(96, 16 * self.stages)


@dataclass(frozen=True)
class TemporalSettings(Levels):
    """Sizes count blocks of 2×2 pixels. The first level has one convolution each way, whatever its depth."""

    @property
    def size_multiple(self) -> int:
        return 2 ** (len(self.widths) - 1)

    @property
    def halo(self) -> int:
        return 4 * self.size_multiple


@dataclass(frozen=True)
class DetectorSettings:
    tap_width: int  # features taken from each early stage
    backbone: str  # ImageNet weights to start from: a name on Hugging Face, a file, or "" for random ones

    def __post_init__(self) -> None:
        _require(1, tap_width=self.tap_width)

    @property
    def size_multiple(self) -> int:
        return 1

    @property
    def halo(self) -> int:
        return 0
