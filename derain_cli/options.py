"""Choices that the command line and the library share. Cheap to import."""

from typing import Literal

Kind = Literal["snow", "rain"]
Weather = Literal["snow", "rain", "both", "auto"]  # what a model removes; an "auto" one only says which there is
Found = Literal["none", "snow", "rain"]
VERDICTS: tuple[Found, ...] = ("none", "snow", "rain")  # in the order of the detector's results
Size = Literal["small", "paper"]
Channel = Literal["y", "rgb"]
SideBySide = Literal["target-left", "input-left"]
Precision = Literal["auto", "float32"]
Method = Literal["robust", "paper"]
