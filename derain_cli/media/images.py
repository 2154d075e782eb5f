"""Reading and writing image files. Errors name the file."""

from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from derain_cli.errors import WeatherfixError, describe
from derain_cli.media.atomic import as_output, write_bytes
from derain_cli.media.decoding import decode
from derain_cli.media.encoding import encode
from derain_cli.media.files import image_format
from derain_cli.media.guard import Output
from derain_cli.media.picture import MOST_PIXELS, Picture


def decode_picture(data: bytes, name: object) -> Picture:
    if not data:
        raise WeatherfixError(f"{name}: is empty; copy it again")
    try:
        return decode(data)
    except WeatherfixError as error:
        raise WeatherfixError(f"{name}: {error}") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise WeatherfixError(f"{name}: is above the limit of {MOST_PIXELS // 10**6} MP; reduce or split it") from error
    except UnidentifiedImageError as error:
        raise WeatherfixError(
            f"{name}: is not a JPEG, PNG, TIFF, WebP, AVIF, HEIC, JPEG XL, BMP or GIF image"
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # a damaged file can fail in any way inside the decoders
        raise WeatherfixError(f"{name}: is truncated or corrupt ({describe(error)}); copy it again") from error


def read_rgb(path: Path) -> np.ndarray:
    """Upright 8-bit RGB, without alpha."""
    return decode_picture(path.read_bytes(), path).as_8_bit().as_rgb().rgb()


def write_rgb(target: Output | Path, rgb: np.ndarray) -> None:
    output = as_output(target)
    write_bytes(output, encode(Picture(rgb), image_format(output.path))[0])
