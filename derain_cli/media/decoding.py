"""From an image file's bytes to a `Picture`. The format is told from the content, never from the name."""

import struct
from dataclasses import replace
from io import BytesIO
from types import ModuleType
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin

from derain_cli.errors import WeatherfixError
from derain_cli.media import shortfall, tiff
from derain_cli.media.files import HEIF_SIGNATURE
from derain_cli.media.metadata import fresh_exif, fresh_xmp, unusual_cicp
from derain_cli.media.picture import MOST_PIXELS, Picture, check_header
from derain_cli.media.pixels import from_float

PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF")
GAIN_MAP_MARKS = (b"hdrgm:", b"HDRGainMap", b"hdrgainmap", b"urn:iso:std:iso:ts:21496", b"tmap")
GAIN_MAP_NOTE = "its HDR gain map is dropped"
IPTC_RESOURCE = 0x0404
NCLX_BOX = b"colrnclx"

# Pillow's own limit is below ours.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)


def heif_library() -> ModuleType:
    try:
        import pillow_heif
    except ImportError as error:
        raise WeatherfixError("HEIC needs the heic extra; install it with `pip install pillow-heif`") from error
    return pillow_heif


def decode(data: bytes) -> Picture:
    if HEIF_SIGNATURE.match(data) and b"avif" not in data[:40]:
        return _decode_heif(data)
    if data.startswith(tiff.SIGNATURES):
        picture, fields = tiff.decode_tiff(data)
        return replace(picture or _pixels(Image.open(BytesIO(data))), **fields)  # Pillow turns TIFFs upright itself
    image = Image.open(BytesIO(data), formats=PILLOW_FORMATS)
    # A JPEG's further frames are previews, depth maps or gain maps, not an animation.
    format_name = "JPEG" if image.format == "MPO" else str(image.format)
    check_header(*image.size, 1 if format_name == "JPEG" else getattr(image, "n_frames", 1))
    picture = _SPECIFICS.get(format_name, _plain)(image, data)
    exif = image.getexif()  # also finds what a PNG keeps after its pixels, or as text
    dpi = image.info.get("dpi")
    return replace(
        picture,
        format=format_name,
        orientation=exif.get(ExifTags.Base.Orientation, 1),
        exif=fresh_exif(image.info.get("exif") or (exif.tobytes() if "Raw profile type exif" in image.info else b"")),
        xmp=fresh_xmp(image.info.get("xmp")),
        icc=image.info.get("icc_profile") or b"",
        dpi=(float(dpi[0]), float(dpi[1])) if dpi and min(dpi) > 0 else None,
    )


def _pixels(image: Image.Image, **fields: Any) -> Picture:
    grey = image.mode in ("1", "L", "LA")
    mode = "CMYK" if image.mode == "CMYK" else ("L" if grey else "RGB") + "A" * image.has_transparency_data
    samples = np.asarray(image if image.mode == mode else image.convert(mode))
    return Picture.from_samples(samples, "cmyk" if mode == "CMYK" else None, **fields)


def _plain(image: Image.Image, data: bytes) -> Picture:
    return _pixels(image)


def _gif(image: Image.Image, data: bytes) -> Picture:
    shortfall.check_gif(image, data)
    picture = _pixels(image).as_rgb()
    visible = picture.colour.reshape(-1, 3) if picture.alpha is None else picture.colour[picture.alpha > 0]
    return replace(picture, encoding={"palette": np.unique(visible, axis=0)})


def _jpeg(image: Any, data: bytes) -> Picture:
    encoding = {
        "qtables": image.quantization,
        "subsampling": JpegImagePlugin.get_sampling(image),
        "progressive": bool(image.info.get("progressive")),
        "comment": image.info.get("comment"),
    }
    notes = []
    if "mp" in image.info or b"hdrgm:" in image.info.get("xmp", b""):
        gain_map = any(mark in data for mark in GAIN_MAP_MARKS[:-1])
        notes.append(GAIN_MAP_NOTE if gain_map else "its embedded extra pictures are dropped")
    if any(mark in image.info.get("xmp", b"") for mark in (b":MotionPhoto=", b":MicroVideo=")):
        notes.append("its motion clip is dropped")
    iptc = image.info.get("photoshop", {}).get(IPTC_RESOURCE, b"")
    strict = Image.open(BytesIO(shortfall.strict_jpeg(data, image.size)), formats=["JPEG"])
    return _pixels(strict, lossless=False, encoding=encoding, iptc=iptc, notes=tuple(notes))


def _png(image: Any, data: bytes) -> Picture:
    # Pillow flattens 16 bits, and misses a transparent grey below 8.
    exact = data[24] == 16 or ("transparency" in image.info and image.mode != "P")
    image.load()
    shortfall.check_png(image, data)
    picture = Picture.from_samples(imagecodecs.png_decode(data)) if exact else _pixels(image)
    chunks, cicp, position = PngImagePlugin.PngInfo(), None, 8
    while position + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        if name in (b"gAMA", b"cHRM", b"sRGB"):
            chunks.add(name, data[position + 8 : position + 8 + length])
        elif name == b"cICP":
            cicp = unusual_cicp(data[position + 8], data[position + 9])
        position += length + 12
    for key, text in image.text.items():
        if key not in ("XML:com.adobe.xmp", "Raw profile type exif", "Raw profile type APP1"):
            chunks.add_text(key, text)
    return replace(picture, cicp=cicp, encoding={"chunks": chunks.chunks})


def _webp(image: Image.Image, data: bytes) -> Picture:
    position = 12
    while data[position : position + 4] not in (b"VP8 ", b"VP8L"):
        position += 8 + (struct.unpack_from("<I", data, position + 4)[0] + 1) // 2 * 2
    return _pixels(image, lossless=data[position : position + 4] == b"VP8L")


def _avif(image: Image.Image, data: bytes) -> Picture:
    header = data[: data.find(b"mdat")]
    samples, bits = imagecodecs.avif_decode(data), 8
    if samples.dtype == np.uint16:
        bits = 12 if header[header.index(b"av1C") + 6] & 0x20 else 10
        samples = from_float(samples / np.float32(2**bits - 1), np.uint16)
    colour_box = header.find(NCLX_BOX)
    primaries, transfer, matrix = struct.unpack_from(">3H", header, colour_box + 8) if colour_box > 0 else (2, 2, 2)
    notes = (GAIN_MAP_NOTE,) if any(mark in header for mark in GAIN_MAP_MARKS) else ()
    # Lossless files store RGB itself, which is matrix 0.
    return Picture.from_samples(
        samples, bits=bits, cicp=unusual_cicp(primaries, transfer), lossless=matrix == 0, notes=notes
    )


def _decode_heif(data: bytes) -> Picture:
    library = heif_library()
    file = library.open_heif(BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_header(file.size[0], file.size[1], len(file))
    info = dict(file.info)
    library.set_orientation(info)  # the decoder has turned the pixels, so the tags must not turn them again
    samples, bits = np.array(file), info["bit_depth"]
    if samples.dtype == np.uint16:
        samples = from_float(samples / np.float32(2**bits - 1), np.uint16)
    nclx = info.get("nclx_profile") or {}
    notes = [GAIN_MAP_NOTE] if any(mark in data[: data.find(b"mdat")] for mark in GAIN_MAP_MARKS) else []
    return Picture.from_samples(
        samples,
        exif=fresh_exif(info.get("exif") or b""),
        xmp=fresh_xmp(info.get("xmp")),
        icc=info.get("icc_profile") or b"",
        cicp=unusual_cicp(nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None,
        format="HEIF",
        lossless=nclx.get("matrix_coefficients") == 0,
        bits=bits,
        notes=tuple(notes + ["its depth map is dropped"] * bool(info.get("depth_images"))),
    )


_SPECIFICS = {"JPEG": _jpeg, "PNG": _png, "WEBP": _webp, "AVIF": _avif, "GIF": _gif}
