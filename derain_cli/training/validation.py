"""Scoring a network during its run."""

from statistics import fmean

import numpy as np

from derain_cli.evaluation.metrics import psnr, scored_planes
from derain_cli.media.pairs import find_pairs
from derain_cli.media.pixels import grid
from derain_cli.options import Kind
from derain_cli.restore.runner import Runner
from derain_cli.training.patches import Patches
from derain_cli.training.recipe import Recipe
from derain_cli.training.sources import Sources

MOST_PAIRS = 32
CROP = 512
HELD_OUT_PATCHES = 192
PSNR_CAP = 50  # or one perfect weather-free patch would outweigh the rest
SHOWN = 8


class Validation:
    """Centre crops of the validation folder or, without one, fixed patches of the sources set aside."""

    def __init__(self, recipe: Recipe, held_out: Sources | None, kind: Kind) -> None:
        data = recipe.data
        self.pairs: list[list[np.ndarray]] = []
        if data.val:
            pairs = find_pairs(data.val, data.val_targets, data.side_by_side)
            for pair in pairs[:: -(-len(pairs) // MOST_PAIRS)]:
                self.pairs.append([_centre(picture) for picture in pair.read()])
        elif held_out:
            patches = Patches(held_out, recipe, kind, seed=recipe.seed + 1)
            batches = range(-(-HELD_OUT_PATCHES // data.batch))
            self.pairs = [list(pair) for number in batches for pair in patches[number]]

    def __call__(self, runner: Runner) -> tuple[float, np.ndarray]:
        """Mean Y-PSNR, and a picture with a row each of inputs, outputs and targets."""
        pictures, targets = zip(*self.pairs, strict=True)
        rows = list(zip(pictures, runner(pictures), targets, strict=True))
        scores = [psnr(scored_planes(output, "y"), scored_planes(target, "y")) for _, output, target in rows]
        shown = rows[:SHOWN]
        sheet = grid([row[column] for column in range(3) for row in shown], len(shown))
        return fmean(min(score, PSNR_CAP) for score in scores), sheet


def _centre(picture: np.ndarray) -> np.ndarray:
    top, left = (max(0, (length - CROP) // 2) for length in picture.shape[:2])
    return picture[top : top + CROP, left : left + CROP].copy()
