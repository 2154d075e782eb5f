"""Choices that the command line and the library share. Cheap to import."""

from typing import Literal

Kind = Literal["snow", "rain"]
Weather = Literal["snow", "rain", "both"]  # what a model removes
Size = Literal["small", "paper"]
Channel = Literal["y", "rgb"]
SideBySide = Literal["target-left", "input-left"]
Precision = Literal["auto", "float32"]
Method = Literal["robust", "paper"]
