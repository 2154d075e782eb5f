"""NIQE: the distance of a picture's statistics from those of clean photos. Lower is better."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from scipy.io import loadmat

from derain_cli.errors import WeatherfixError
from derain_cli.evaluation import scene_statistics as statistics
from derain_cli.models.registry import WEIGHTS_FOLDER

BLOCK = 96
FEATURES = 36
SHARP_SHARE = 0.75  # a block joins the fit if its contrast is this near to its photo's best
OUR_PARAMETERS = WEIGHTS_FOLDER / "niqe.npz"


def _block_features(block: np.ndarray) -> list[float]:
    shape, _, left, right = statistics.fit_asymmetric(block)
    features = [shape, (left + right) / 2 * statistics.spread_to_scale(shape)]
    for shape, mean, left, right in statistics.neighbour_fits(block):
        features += [shape, mean, left * statistics.spread_to_scale(shape), right * statistics.spread_to_scale(shape)]
    return features


def _features(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features and the contrast of each block that is not flat."""
    rows, columns = rgb.shape[0] // BLOCK, rgb.shape[1] // BLOCK
    if not rows * columns:
        return np.empty((0, FEATURES)), np.empty(0)
    picture = statistics.grey(rgb[: rows * BLOCK, : columns * BLOCK])
    fine, contrast = statistics.normalise(picture, cv2.BORDER_REPLICATE)
    coarse, _ = statistics.normalise(statistics.halve(picture), cv2.BORDER_REPLICATE)
    features, sharpness = [], []
    for row, column in product(range(rows), range(columns)):
        box, half = (np.s_[row * n : (row + 1) * n, column * n : (column + 1) * n] for n in (BLOCK, BLOCK // 2))
        features.append(_block_features(fine[box]) + _block_features(coarse[half]))
        sharpness.append(contrast[box].mean())
    usable = np.isfinite(features).all(axis=1)
    return np.array(features)[usable], np.array(sharpness)[usable]


@dataclass(frozen=True)
class Niqe:
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def load(cls, path: Path) -> Self:
        """From the authors' modelparameters.mat, or an .npz such as BasicSR's and ours."""
        with path.open("rb") as file:
            try:
                stored = loadmat(file) if path.suffix.lower() == ".mat" else np.load(file)
                named = {key.replace("_", ""): stored[key] for key in stored}
                return cls(named["muprisparam"].reshape(FEATURES), named["covprisparam"].reshape(FEATURES, FEATURES))
            except Exception as error:  # a wrong file can fail in any way inside the loaders
                raise WeatherfixError(f"{path}: is not a NIQE parameter file (.mat or .npz)") from error

    @classmethod
    def fit(cls, photos: Iterable[np.ndarray]) -> Self:
        blocks = [_features(photo) for photo in photos]
        sharp = np.vstack([found[contrast > SHARP_SHARE * contrast.max(initial=0)] for found, contrast in blocks])
        return cls(sharp.mean(axis=0), np.cov(sharp, rowvar=False))

    def save(self, path: Path) -> None:
        np.savez(path, mu_pris_param=self.mean, cov_pris_param=self.covariance)

    def __call__(self, rgb: np.ndarray) -> float | None:
        """None unless the picture has two 96×96 blocks that are not flat."""
        features, _ = _features(rgb)
        if len(features) < 2:
            return None
        gap = self.mean - features.mean(axis=0)
        return float(np.sqrt(gap @ np.linalg.pinv((self.covariance + np.cov(features, rowvar=False)) / 2) @ gap))
