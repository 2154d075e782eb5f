"""Pictures whose data cannot fill their stated size. Pillow would make up the rest, at any cost in memory."""

import re
import struct

import imagecodecs
from PIL import Image

JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # neither a stuffed byte, a restart nor padding
START_OF_SCAN, END_OF_IMAGE = 0xDA, 0xD9
SEQUENTIAL_FRAMES = (0xC0, 0xC1)
JPEG_READ_AHEAD = 16  # bytes that libjpeg may fetch past the last one that it uses
JPEG_PIXELS_A_BYTE = 8 * 64  # each 8×8 block takes at least a bit of the first scan
GIF_PIXELS_A_BYTE = 4096 * 8 // 12 + 1  # the longest run that a 12-bit code stands for


def strict_jpeg(data: bytes, size: tuple[int, int]) -> bytes:
    """The same picture, in a form that fails to decode where its data runs out.

    At the end marker libjpeg fills what is missing with grey. Without one it asks for more, which Pillow reports.
    """
    position, kind, sequential = 2, 0, False
    while kind != START_OF_SCAN:
        if not (marker := JPEG_MARKER.search(data, position)):
            raise EOFError("it has no pixels")
        kind = marker[0][1]
        sequential = sequential or kind in SEQUENTIAL_FRAMES
        position = marker.end() + struct.unpack_from(">H", data, marker.end())[0]
    after = JPEG_MARKER.search(data, position)
    end = after.start() if after else len(data)
    _require(size, (end - position) * JPEG_PIXELS_A_BYTE)
    if sequential and after and after[0][1] == END_OF_IMAGE:
        return data[:end].rstrip(b"\xff") + bytes(JPEG_READ_AHEAD)
    return data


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
