"""Scoring a network during its run, through the pipeline that `restore` uses."""

from abc import ABC, abstractmethod
from statistics import fmean

import numpy as np

from derain_cli.backends.backend import Backend
from derain_cli.evaluation.metrics import psnr
from derain_cli.media.pairs import find_pairs
from derain_cli.media.pixels import grid, shrink_to
from derain_cli.options import VERDICTS
from derain_cli.restore.detection import Detector, Verdict
from derain_cli.restore.pipeline import Pipeline
from derain_cli.training.recipe import Data
from derain_cli.training.samples import Example, Samples
from derain_cli.training.status import Measure

MOST_PAIRS = 32
CROP = 512
HELD_OUT_PATCHES = 192
PSNR_CAP = 50  # or one perfect weather-free patch would outweigh the rest
SHOWN = 8


class Validation(ABC):
    MEASURE: Measure

    def __init__(self, data: Data, held_out: Samples | None) -> None:
        self.examples: list[Example] = held_out.examples(HELD_OUT_PATCHES) if held_out else []

    @abstractmethod
    def __call__(self, backend: Backend | None) -> tuple[float, np.ndarray]:
        """A score, and a picture to look at. None stands for doing nothing."""


class Restoring(Validation):
    """Centre crops of the validation folder or, without one, fixed examples from the sources set aside."""

    MEASURE = "psnr"

    def __init__(self, data: Data, held_out: Samples | None) -> None:
        super().__init__(data, held_out)
        if data.val:
            pairs = find_pairs(data.val, data.val_targets, data.side_by_side)
            for pair in pairs[:: -(-len(pairs) // MOST_PAIRS)]:
                picture, target = map(_centre, pair.read())
                self.examples.append(([picture], [target]))

    def __call__(self, backend: Backend | None) -> tuple[float, np.ndarray]:
        """Mean Y-PSNR, and a picture with a row each of inputs, outputs and targets."""
        pipeline, scores, shown = backend and Pipeline(backend), [], []
        for frames, targets in self.examples:
            rows = list(zip(frames, pipeline.clip(frames) if pipeline else frames, targets, strict=True))
            scores += [min(psnr(output, target), PSNR_CAP) for _, output, target in rows]
            shown.append(rows[len(rows) // 2])
        shown = shown[:SHOWN]
        return fmean(scores), grid([row[column] for column in range(3) for row in shown], len(shown))


class Judging(Validation):
    MEASURE = "accuracy"

    def __call__(self, backend: Backend | None) -> tuple[float, np.ndarray]:
        """The percentage judged rightly, averaged over the kinds, and the views that were judged worst."""
        views = [view for (view,), _ in self.examples]
        labels = np.array([label.item() for _, (label,) in self.examples])
        verdicts = [Detector(backend)(view) if backend else Verdict((1, 0, 0)) for view in views]
        right = np.array([VERDICTS.index(verdict.kind) for verdict in verdicts]) == labels
        worst = np.argsort([verdict.chances[label] for verdict, label in zip(verdicts, labels, strict=True)])[:SHOWN]
        sheet = grid([shrink_to(views[index], CROP) for index in worst], SHOWN // 2)
        return 100 * fmean(right[labels == label].mean() for label in set(labels)), sheet


def _centre(picture: np.ndarray) -> np.ndarray:
    top, left = (max(0, (length - CROP) // 2) for length in picture.shape[:2])
    return picture[top : top + CROP, left : left + CROP].copy()
