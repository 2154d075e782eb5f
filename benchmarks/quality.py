"""Print the model card's scores: `python benchmarks/quality.py DATA [MODEL ...]`. The card describes DATA."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from video_quality import cases, score

from derain_cli import Restorer
from derain_cli.evaluation.evaluate import evaluate
from derain_cli.evaluation.scoring import Protocol
from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.media.pairs import find_pairs
from derain_cli.media.pixels import resize
from derain_cli.models.registry import REGISTRY

PAIRS = {
    "snow": ["snow/test/real"],
    "rain": ["rain/test/real", "rain/test/Rain100L", "rain/test/Rain100H-first20", "rain/test/Test100-side-by-side"],
}
CLEAN = ["clean/test/kodak", "clean/test/lying-snow", "clean/test/lookalikes"]


def scores(folder: Path, model: str, **options: object) -> np.ndarray:
    """Y-PSNR before and after, (2, images)."""
    rows = evaluate(folder, [model], protocol=Protocol(psnr_cap=60), **options).rows
    return np.array([row.scores["psnr"] for row in rows]).reshape(-1, 2).T


def enlarged_gain(data: Path, model: str) -> None:
    gains = []
    for factor in (1, 4):
        with tempfile.TemporaryDirectory() as scratch:
            for pair in find_pairs(data / "snow/test/real"):
                for side, rgb in zip(("input", "target"), pair.read(), strict=True):
                    if pair.input.name.startswith("village"):
                        large = resize(rgb, factor * rgb.shape[0], factor * rgb.shape[1])
                        write_rgb(Path(scratch, side, f"{pair.input.stem}.png"), large)
            gains.append(np.diff(scores(Path(scratch), model), axis=0).mean())
    print(f"  village enlarged 4×: gain {gains[1]:.2f}, {gains[1] / gains[0]:.0%} of {gains[0]:.2f}")


def frame_by_frame(data: Path, restorer: Restorer) -> None:
    """The gain on every fifth frame of the still snow clips, against each clip's median."""
    gains = []
    for yardstick, kind, frames, targets in cases(data / "video/test"):
        if (yardstick, kind) == ("Still, gain", "snow"):
            gains.append(score(map(restorer, frames[::5]), targets[::5]) - score(frames[::5], targets[::5]))
    print(f"  still clips, frame by frame: gains {np.round(gains, 2)}")


def streak_masks(data: Path, restorer: Restorer) -> np.ndarray:
    """The mean luma removed inside the masks, and the mean absolute change outside."""
    folder, changes = data / "rain/test/streak-masks", []
    for pair in find_pairs(folder / "input", folder / "mask"):
        rgb, inside = read_rgb(pair.input), read_rgb(pair.target)[..., 0] > 127
        removed = (rgb.astype(float) - restorer(rgb)) @ [0.299, 0.587, 0.114]
        changes.append((removed[inside].mean(), np.abs(removed[~inside]).mean()))
    return np.mean(changes, axis=0)


def report(data: Path, model: str) -> None:
    restorer = Restorer(model=model)
    print(model)
    for name in PAIRS[restorer.spec.kind]:
        layout = "target-left" if name.endswith("side-by-side") else None
        before, after = scores(data / name, model, side_by_side=layout)
        exact = scores(data / name, model, side_by_side=layout, precision="float32")[1]
        each = f", gains {(after - before).round(2)}" if len(before) < 10 else ""
        print(f"  {name}: {before.mean():.2f} to {after.mean():.2f} ({exact.mean():.2f} in float32){each}")
    for name in CLEAN:
        _, after = scores(data / name, model, targets=data / name)
        exact = scores(data / name, model, targets=data / name, precision="float32")[1]
        print(f"  {name} against itself: {after.mean():.2f} ({exact.mean():.2f} in float32), worst {after.min():.1f}")
    if restorer.spec.kind == "snow":
        enlarged_gain(data, model)
        frame_by_frame(data, restorer)
    else:
        print("  streak masks: {:.1f} removed inside, {:.2f} changed outside".format(*streak_masks(data, restorer)))


if __name__ == "__main__":
    for name in sys.argv[2:] or [name for name, entry in REGISTRY.items() if entry.kind in PAIRS]:
        report(Path(sys.argv[1]), name)
