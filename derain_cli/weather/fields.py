"""Random numbers, and maps of them over a picture."""

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def smooth_noise(picture: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """A map of blobs about `size` across, with a spread of about 1."""
    height, width = picture.shape[:2]
    return resize(rng.standard_normal((int(height / size) + 2, int(width / size) + 2), np.float32), height, width)


def blend(behind: np.ndarray, front: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """`front`, a picture or a colour, over `behind`, as far as the map `cover` says."""
    return behind + cv2.merge([cover] * 3) * (front - behind)
