"""Timing processes and calls, and making inputs for them."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import imageio_ffmpeg
import numpy as np
import skimage.data

from derain_cli.media.images import read_rgb
from derain_cli.media.pixels import resize
from derain_cli.weather.compose import draw_weather
from derain_cli.weather.synth import add_weather

DATA = Path(__file__).parents[2] / "shared" / "data"  # as the model card describes it
REAL_CLIP = DATA / "snow/train/clips/forest_wall_windblown.mp4"

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - started, peak / 1e9)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def process(command: list[str], repeats: int = 1, status: int = 0) -> Cost:
    """The quickest of `repeats` runs."""
    costs = []
    for _ in range(repeats):
        finished = subprocess.run([sys.executable, "-c", MEASURER, *command], capture_output=True, text=True)
        if finished.returncode != status:
            raise SystemExit(finished.stderr)
        costs.append(Cost(*map(float, finished.stdout.split())))
    return min(costs)


def weatherfix(line: str, repeats: int = 1, status: int = 0) -> Cost:
    return process([str(Path(sys.executable).with_name("weatherfix")), *line.split()], repeats, status)


def call(function: Callable[..., object], *arguments: object, repeats: int = 3) -> float:
    """Seconds for the quickest of `repeats` calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


def scene(height: int, width: int) -> np.ndarray:
    return cv2.resize(skimage.data.coffee(), (width, height), interpolation=cv2.INTER_CUBIC)


def snowy(height: int, width: int) -> np.ndarray:
    return add_weather(scene(height, width), "snow", np.random.default_rng(1))[0]


def weather_photos(height: int, width: int) -> list[np.ndarray]:
    """Real photos at this size if the public data is at hand, since synthetic ones flatter."""
    return [resize(read_rgb(path), height, width) for path in sorted(DATA.glob("*/test/camera-size/*"))] or [
        snowy(height, width)
    ]


def write_jpegs(folder: str, count: int, height: int, width: int) -> None:
    files = [cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes() for rgb in weather_photos(height, width)[:count]]
    Path(folder).mkdir()
    for index in range(count):
        Path(folder, f"{index}.jpg").write_bytes(files[index % len(files)])


def ffmpeg(line: str) -> list[str]:
    return [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *line.split()]


def write_snowfall(name: str, frames: int) -> None:
    """1080p H.264 of heavy snow from a still camera: real if the public data is at hand."""
    if REAL_CLIP.exists():
        subprocess.run([*ffmpeg("-i"), REAL_CLIP, "-frames:v", str(frames), "-c", "copy", name], check=True)
        return
    still, opacity = scene(1080, 1920), draw_weather("snow", 1080, 1920, np.random.default_rng(1))
    line = f"-f rawvideo -pix_fmt rgb24 -s 1920x1080 -r 30 -i - -pix_fmt yuv420p -preset veryfast -crf 20 {name}"
    with subprocess.Popen(ffmpeg(line), stdin=subprocess.PIPE) as encoder:
        for index in range(frames):
            cover = np.roll(opacity, (37 * index, 5 * index), (0, 1))
            encoder.stdin.write(cv2.blendLinear(still, np.full_like(still, 245), 1 - cover, cover).tobytes())
