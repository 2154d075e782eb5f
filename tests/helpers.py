"""Inputs that the tests make for themselves."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np
import skimage.data

from derain_cli.models.registry import REGISTRY
from derain_cli.weather.compose import composite, draw_weather

SCENES = [skimage.data.coffee(), skimage.data.chelsea(), skimage.data.astronaut()]
PHOTO_MODELS = [name for name, entry in REGISTRY.items() if entry.kind in ("snow", "rain")]
COMMAND = [sys.executable, "-m", "derain_cli"]
TINY = "--clean photos --patch 32 --batch 2 --device cpu"  # for `train`


def photo(height, width, which=0):
    return cv2.resize(SCENES[which % len(SCENES)], (width, height), interpolation=cv2.INTER_AREA)


def weathered(rgb, kind="snow", seed=1):
    rng = np.random.default_rng(seed)
    opacity = draw_weather(kind, *rgb.shape[:2], rng)
    return (composite(rgb / np.float32(255), opacity, kind, rng)[0] * 255).round().astype(np.uint8)


def snapshot(folder="."):
    """Every entry beneath the folder, hidden ones too, with each file's content."""
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def still_clip(path):
    """The least that `build-gt` takes."""
    write_clip(path, [photo(48, 64)] * 12)


def ffmpeg(line, *more, stdin=None):
    """Runs an ffmpeg that shares no code with the product's PyAV."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-hide_banner", *line.split(), *map(str, more)]
    finished = subprocess.run(command, input=stdin, capture_output=True)
    assert finished.returncode == 0, finished.stderr.decode()
    return finished


def write_clip(path, frames):
    """A lossless clip."""
    height, width = frames[0].shape[:2]
    line = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r 30 -i - -c:v ffv1 -pix_fmt bgr0"
    ffmpeg(line, path, stdin=np.stack(frames).tobytes())


def torchrun(line):
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {_free_port()}"
    command = [sys.executable, *launcher.split(), "-m", "derain_cli", *line.split()]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    finished = subprocess.run(command, capture_output=True, text=True, timeout=180, env=environment)
    assert finished.returncode == 0, finished.stderr
    return finished


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
