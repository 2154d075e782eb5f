"""What the pipeline needs to know about a model."""

from dataclasses import dataclass

from derain_cli.options import Weather

COARSE_ABOVE = 800_000  # pixels; up to about here, a picture's weather is of the sizes that training patches show


@dataclass(frozen=True)
class Spec:
    architecture: str
    kind: Weather
    size_multiple: int
    halo: int
    precisions: list[str]  # those known to be safe, of float32, half and int8
    coarse_above: int | None = None  # larger pictures are also restored at a reduced size
    frames_before: int = 0  # of context; a model with any takes a frame's candidates rather than a picture
    frames_after: int = 0
    guided: bool = False  # it takes a guide beside each picture, and merges the scales itself

    @property
    def detects(self) -> bool:
        return self.kind == "auto"

    @property
    def uses_time(self) -> bool:
        return bool(self.frames_before or self.frames_after)
