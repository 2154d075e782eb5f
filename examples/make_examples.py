"""Remake the example files: CC0 and public-domain photos from scikit-image, behind synthetic weather."""

import subprocess
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np
import skimage.data

from derain_cli.media.guard import Guard
from derain_cli.media.images import write_rgb
from derain_cli.media.pixels import to_float, to_uint8
from derain_cli.weather.particles import Plane, draw_planes

HERE = Path(__file__).parent
SNOW = [Plane(0.025, 0.9, 1.1, 2, 0.3, 0.3, 0.6, 0.3), Plane(0.02, 0.8, 2.6, 5, 0.3, 0.2, 1.4, 0.2)]
RAIN = [Plane(0.08, 0.4, 0.4, 25, 0.2, 0.03, 0.5), Plane(0.04, 0.6, 0.9, 45, 0.2, 0.03, 0.8, flicker=0.3)]


def behind(photo: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    picture = to_uint8(to_float(photo) + opacity[..., None] * (0.95 - to_float(photo)))
    height = len(opacity)
    cv2.rectangle(picture, (0, height - 22), (135, height), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, "synthetic weather", (6, height - 7), 0, 0.45, (255, 220, 0), 1, cv2.LINE_AA)
    return picture


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for name, photo, planes in (("snow", skimage.data.coffee(), SNOW), ("rain", skimage.data.chelsea(), RAIN)):
        output = Guard([], overwrite=True).file(HERE / f"{name}.jpg")
        write_rgb(output, behind(photo, draw_planes(planes, *photo.shape[:2], rng)))

    photo = cv2.resize(skimage.data.coffee(), (384, 256), interpolation=cv2.INTER_AREA)
    fall = draw_planes(SNOW, 256, 384, rng)
    frames = np.stack([behind(photo, np.roll(fall, (13 * time, 4 * time), (0, 1))) for time in range(36)])
    line = "-v error -y -f rawvideo -pix_fmt rgb24 -s 384x256 -r 24 -i - -pix_fmt yuv420p -crf 22"
    subprocess.run(
        [imageio_ffmpeg.get_ffmpeg_exe(), *line.split(), HERE / "snow.mp4"], input=frames.tobytes(), check=True
    )
