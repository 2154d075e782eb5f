"""Scoring a network during its run, through the pipeline that `restore` uses."""

from statistics import fmean

import numpy as np

from derain_cli.evaluation.metrics import psnr
from derain_cli.media.pairs import find_pairs
from derain_cli.media.pixels import grid
from derain_cli.restore.pipeline import Pipeline
from derain_cli.training.recipe import Data
from derain_cli.training.samples import Example, Samples

MOST_PAIRS = 32
CROP = 512
HELD_OUT_PATCHES = 192
PSNR_CAP = 50  # or one perfect weather-free patch would outweigh the rest
SHOWN = 8


class Validation:
    """Centre crops of the validation folder or, without one, fixed examples from the sources set aside."""

    def __init__(self, data: Data, held_out: Samples | None) -> None:
        self.examples: list[Example] = held_out.examples(HELD_OUT_PATCHES) if held_out else []
        if data.val:
            pairs = find_pairs(data.val, data.val_targets, data.side_by_side)
            for pair in pairs[:: -(-len(pairs) // MOST_PAIRS)]:
                picture, target = map(_centre, pair.read())
                self.examples.append(([picture], [target]))

    def __call__(self, pipeline: Pipeline | None) -> tuple[float, np.ndarray]:
        """Mean Y-PSNR, and a picture with a row each of inputs, outputs and targets. None does nothing to them."""
        scores, shown = [], []
        for frames, targets in self.examples:
            rows = list(zip(frames, pipeline.clip(frames) if pipeline else frames, targets, strict=True))
            scores += [min(psnr(output, target), PSNR_CAP) for _, output, target in rows]
            shown.append(rows[len(rows) // 2])
        shown = shown[:SHOWN]
        return fmean(scores), grid([row[column] for column in range(3) for row in shown], len(shown))


def _centre(picture: np.ndarray) -> np.ndarray:
    top, left = (max(0, (length - CROP) // 2) for length in picture.shape[:2])
    return picture[top : top + CROP, left : left + CROP].copy()
