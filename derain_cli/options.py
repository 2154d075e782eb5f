"""Choices that the command line and the library share. Cheap to import."""

from typing import Literal

Kind = Literal["snow", "rain"]
Size = Literal["small", "paper"]
Channel = Literal["y", "rgb"]
SideBySide = Literal["target-left", "input-left"]
Precision = Literal["auto", "float32"]
Method = Literal["robust", "paper"]
