"""Pictures whose data cannot fill their stated size. Pillow would make up the rest, at any cost in memory."""

import imagecodecs
from PIL import Image

GIF_PIXELS_A_BYTE = 4096 * 8 // 12 + 1  # the longest run that a 12-bit code stands for


def check_gif(image: Image.Image, data: bytes) -> None:
    _require(image.size, len(data) * GIF_PIXELS_A_BYTE)


def check_png(image: Image.Image, data: bytes) -> None:
    """Pillow leaves missing rows at zero, so only a picture that ends in such a row needs libpng's stricter reading."""
    width, height = image.size
    for row in range(max(0, height - 2), height):  # interlacing ends on either of the last two
        if not any(image.crop((0, row, width, row + 1)).tobytes()):
            imagecodecs.png_decode(data)
            return


def _require(size: tuple[int, int], most_pixels: int) -> None:
    if size[0] * size[1] > most_pixels:
        raise EOFError(f"its data cannot fill {size[0]}×{size[1]} pixels")
