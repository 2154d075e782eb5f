"""Remake the README's picture and clip: a public-domain photo behind synthetic weather, and the default result."""

from pathlib import Path

import numpy as np
import skimage.data
from make_examples import RAIN, SNOW, behind
from PIL import Image

from derain_cli import Restorer
from derain_cli.media.pixels import grid
from derain_cli.weather.particles import draw_planes

DOCS = Path(__file__).parents[1] / "docs"
HEIGHT, WIDTH, FRAMES = 300, 400, 30

if __name__ == "__main__":
    rng, restorer, photo = np.random.default_rng(0), Restorer(), skimage.data.rocket()
    snowy = behind(photo, draw_planes(SNOW, *photo.shape[:2], rng))
    Image.fromarray(grid([snowy, restorer(snowy)], 2)).save(DOCS / "before-after.jpg", quality=88)

    pan = [photo[110 : 110 + HEIGHT, 90 + 2 * time :][:, :WIDTH] for time in range(FRAMES)]
    rainy = [behind(view, draw_planes(RAIN, HEIGHT, WIDTH, rng)) for view in pan]
    frames = [Image.fromarray(grid(list(pair), 2)) for pair in zip(rainy, restorer.stream(rainy), strict=True)]
    frames[0].save(DOCS / "before-after.webp", save_all=True, append_images=frames[1:], duration=60, quality=70)
