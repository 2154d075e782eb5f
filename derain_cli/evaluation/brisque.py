"""BRISQUE: a support-vector regression from a picture's statistics to perceived distortion. Lower is better."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.evaluation import scene_statistics as statistics

FEATURES = 36


def _features(rgb: np.ndarray) -> np.ndarray:
    full = statistics.grey(rgb)
    features = []
    for picture in (full, statistics.halve(full)):
        coefficients, _ = statistics.normalise(picture, cv2.BORDER_CONSTANT)
        variance = np.mean(coefficients**2)
        features += [statistics.shape_for(np.mean(np.abs(coefficients)) ** 2 / max(variance, 1e-30)), variance]
        for shape, mean, left, right in statistics.neighbour_fits(coefficients):
            features += [shape, mean, left**2, right**2]
    return np.array(features)


@dataclass(frozen=True)
class Brisque:
    ranges: np.ndarray
    vectors: np.ndarray
    weights: np.ndarray
    gamma: float
    offset: float

    @classmethod
    def load(cls, model: Path, ranges: Path) -> Self:
        """From the authors' `allmodel` and `allrange`, which are in LIBSVM's text formats."""
        try:
            lines = [line.split() for line in model.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
            header = {line[0]: line[1] for line in lines[: lines.index(["SV"])]}
            rows = lines[lines.index(["SV"]) + 1 :]
            if len(rows) != int(header["total_sv"]):
                raise ValueError("support vectors are missing")
            vectors = np.zeros((len(rows), FEATURES))
            for vector, row in zip(vectors, rows, strict=True):
                for index, value in (entry.split(":") for entry in row[1:]):
                    vector[int(index) - 1] = float(value)
            limits = np.loadtxt(ranges, skiprows=2, usecols=(1, 2)).reshape(FEATURES, 2)
            weights = np.array([float(row[0]) for row in rows])
            return cls(limits, vectors, weights, float(header["gamma"]), float(header["rho"]))
        except (ValueError, LookupError) as error:
            raise WeatherfixError(f"{model} and {ranges}: are not BRISQUE's allmodel and allrange") from error

    def __call__(self, rgb: np.ndarray) -> float | None:
        """None for a flat picture."""
        low, high = self.ranges.T
        scaled = 2 * (_features(rgb) - low) / (high - low) - 1
        score = self.weights @ np.exp(-self.gamma * ((self.vectors - scaled) ** 2).sum(axis=1)) - self.offset
        return float(score) if np.isfinite(score) else None
