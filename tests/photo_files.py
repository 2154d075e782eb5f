"""Building photo files with odd parts, by hand."""

import io
import struct
import zlib

from helpers import photo
from PIL import Image

from derain_cli.media.encoding import encode
from derain_cli.media.images import decode_picture

RGB = photo(48, 64)


def saved(format_name, pixels=RGB, **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format_name, **options)
    return buffer.getvalue()


def decoded(data):
    return decode_picture(data, "file")


def converted(data, format_name):
    """The new file, and its notes as one text."""
    output, notes = encode(decoded(data), format_name)
    return output, "; ".join(notes)


def segment(kind, body):
    return struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body


def box(name, body):
    return struct.pack(">I4s", len(body) + 8, name) + body


def png_with(*chunks, pixels=RGB):
    added = b"".join(len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4) for name, body in chunks)
    data = saved("PNG", pixels)
    return data[:33] + added + data[33:]
