"""The kinds of picture that Python callers hand over, and get back."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from derain_cli.media.picture import Picture

DTYPES = (np.uint8, np.uint16, np.float32, np.float64)
PILLOW_MODES = ("RGB", "RGBA", "L", "LA", "I;16", "CMYK")

Wrap = Callable[[np.ndarray], Any]


def unwrap(picture: Any) -> tuple[np.ndarray, Wrap]:
    """The picture as a contiguous RGB array, and what turns such an array back into its kind."""
    if isinstance(picture, np.ndarray):
        return _checked(picture), lambda rgb: rgb
    if isinstance(picture, Image.Image):
        return _unwrap_image(picture)
    if is_tensor(picture):
        return _unwrap_tensor(picture)
    hint = "for files, use restore_files" if hasattr(picture, "__fspath__") or isinstance(picture, str) else None
    raise TypeError(
        f"expected a NumPy array, a PIL image or a torch tensor, got {type(picture).__name__};"
        f" {hint or 'for several pictures, use frames() or stream()'}"
    )


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _checked(rgb: np.ndarray) -> np.ndarray:
    if rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise ValueError(f"expected an RGB array of shape (height, width, 3), got {rgb.shape}")
    if rgb.dtype not in DTYPES:
        raise ValueError(f"expected uint8, uint16, float32 or float64 pixels, got {rgb.dtype}")
    if rgb.dtype.kind == "f" and not (rgb.min() >= -1e-3 and rgb.max() <= 1 + 1e-3):
        raise ValueError(f"float pixels must be in 0..1, but they run from {rgb.min()} to {rgb.max()}")
    return np.ascontiguousarray(rgb)


def _unwrap_image(image: Image.Image) -> tuple[np.ndarray, Wrap]:
    if image.mode in ("I", "F") or (image.mode.startswith("I;") and image.mode not in PILLOW_MODES):
        raise ValueError(f"expected a PIL image of 8 bits or of mode I;16, got mode {image.mode}")
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.mode not in PILLOW_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    picture = Picture.from_samples(np.asarray(image), "cmyk" if image.mode == "CMYK" else None)
    picture = replace(picture, orientation=orientation)

    def wrap(rgb: np.ndarray) -> Image.Image:
        restored = Image.frombytes(image.mode, image.size, picture.with_rgb(rgb).samples().tobytes())
        restored.info = dict(image.info)
        return restored

    return _checked(picture.rgb()), wrap


def _unwrap_tensor(tensor: Any) -> tuple[np.ndarray, Wrap]:
    if tensor.ndim != 3 or len(tensor) != 3:
        raise ValueError(f"expected a tensor of shape (3, height, width), or a batch, got {tuple(tensor.shape)}")
    pixels = tensor.detach().cpu().permute(1, 2, 0)
    pixels = pixels.float() if pixels.is_floating_point() and pixels.element_size() < 4 else pixels
    return _checked(pixels.numpy()), lambda rgb: sys.modules["torch"].from_numpy(rgb).permute(2, 0, 1).to(tensor)
