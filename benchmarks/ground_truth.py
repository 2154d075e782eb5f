"""Score build-gt's targets on clips whose truth is known, beside temporal medians."""

import json
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
from harness import ffmpeg, scene

from derain_cli.ground_truth.band_pass import BandPass
from derain_cli.ground_truth.build import Settings, build_ground_truth
from derain_cli.media.images import read_rgb
from derain_cli.weather.particles import Plane, draw_planes

HEIGHT, WIDTH, FRAMES = 360, 640, 60
CASES = ("light", "heavy", "flicker", "drift", "mover")


def truth(case: str, time: int) -> np.ndarray:
    picture = scene(HEIGHT, WIDTH)
    if case == "flicker":
        return cv2.convertScaleAbs(picture, alpha=0.88 + 0.1 * np.cos(time / 4))
    if case == "drift":
        shift = np.array([[1, 0, time / 15], [0, 1, 2 * np.cos(time / 10)]])
        return cv2.warpAffine(picture, shift, (WIDTH, HEIGHT), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
    if case == "mover":
        picture[200:300, 60 + 3 * time : 130 + 3 * time] = scene(100, 70)[..., ::-1]
    return picture


def make_clip(case: str) -> tuple[np.ndarray, list[np.ndarray]]:
    rng = np.random.default_rng(0)
    cover = 0.1 if case == "heavy" else 0.02
    planes = [Plane(cover, 1, radius, 2 * radius, 0.2, 0.2, 0.5 + radius / 4) for radius in (1.2, 5)]
    truths, frames = [truth(case, time) for time in range(FRAMES)], []
    for picture in truths:
        opacity = draw_planes(planes, HEIGHT, WIDTH, rng)[..., None]
        frames.append(picture + opacity * (245.0 - picture) + rng.normal(0, 1.5, picture.shape))
    clip = np.round(frames).clip(0, 255).astype(np.uint8)
    line = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -i - -c:v ffv1 -pix_fmt bgr0 clip.mkv"
    subprocess.run(ffmpeg(line), input=clip.tobytes(), check=True)
    return clip, truths


def targets(settings: Settings) -> dict[int, np.ndarray]:
    build_ground_truth([Path("clip.mkv")], Path("pairs"), settings, overwrite=True)
    records = json.loads(Path("pairs/manifest.json").read_text())["pairs"]
    return {record["frame"]: read_rgb(Path("pairs/target", f"{record['name']}.png")) for record in records}


def score(case: str) -> list[float]:
    clip, truths = make_clip(case)
    robust = targets(Settings())
    median = np.median(clip, axis=0).round().astype(np.uint8)
    methods = [
        {time: clip[time] for time in robust},
        dict.fromkeys(robust, median),
        {time: np.median(clip[max(0, time - 3) : time + 4], axis=0).round().astype(np.uint8) for time in robust},
        targets(Settings(frames=list(robust), band=BandPass())),
        robust,
    ]
    return [np.mean([cv2.PSNR(rgb, truths[time]) for time, rgb in method.items()]) for method in methods]


if __name__ == "__main__":
    print("| Clip | Input | Whole-clip median | 7-frame median | `--method paper` | Default |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for case in CASES:
            print(f"| {case} |", *(f"{value:.1f} |" for value in score(case)))
