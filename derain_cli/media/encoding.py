"""From a `Picture` to an image file's bytes, saying what the format cannot hold."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any

import cv2
import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from derain_cli.errors import WeatherfixError
from derain_cli.media.decoding import IPTC_RESOURCE, NCLX_BOX, heif_library
from derain_cli.media.files import LOSSY_FORMATS
from derain_cli.media.metadata import EXIF_PREFIX
from derain_cli.media.orientation import upright
from derain_cli.media.picture import Picture
from derain_cli.media.pixels import to_float
from derain_cli.media.tiff import encode_tiff

DEFAULT_QUALITY = 95
PNG_HEADER_LENGTH = 33
SRGB_CICP = (1, 13)


def _pillow_image(picture: Picture) -> Image.Image:
    samples = picture.samples()
    return (
        Image.frombytes("CMYK", samples.shape[1::-1], samples.tobytes())
        if picture.mode == "cmyk"
        else Image.fromarray(samples)
    )


def _save(image: Image.Image, format_name: str, picture: Picture, **options: Any) -> bytes:
    exif = picture.exif and EXIF_PREFIX + picture.exif
    metadata = {"exif": exif, "xmp": picture.xmp, "icc_profile": picture.icc, "dpi": picture.dpi}
    buffer = BytesIO()
    image.save(buffer, format_name, **{key: value for key, value in metadata.items() if value}, **options)
    return buffer.getvalue()


def _jpeg(picture: Picture, quality: int | None) -> bytes:
    options: dict[str, Any] = {"subsampling": 0, **picture.encoding}
    if quality or "qtables" not in options:
        options |= {"qtables": None, "quality": quality or DEFAULT_QUALITY}
    if picture.iptc:
        resource = struct.pack(">4sHHI", b"8BIM", IPTC_RESOURCE, 0, len(picture.iptc)) + picture.iptc
        segment = b"Photoshop 3.0\0" + resource + bytes(len(resource) % 2)
        options["extra"] = struct.pack(">2sH", b"\xff\xed", len(segment) + 2) + segment
    try:
        return _save(_pillow_image(picture), "JPEG", picture, **options)
    except OSError:
        if not options.get("progressive"):
            raise
        # Pillow guesses the size of a progressive file, and fails where the guess is too small.
        return _save(_pillow_image(picture), "JPEG", picture, **options | {"progressive": False})


def _png(picture: Picture, quality: int | None) -> bytes:
    """Pillow cannot write 16-bit colour, so it writes just the metadata, around a single pixel."""
    chunks = PngImagePlugin.PngInfo()
    chunks.chunks = list(picture.encoding.get("chunks", []))
    if picture.xmp:
        chunks.add_itxt("XML:com.adobe.xmp", picture.xmp)
    if picture.cicp:
        chunks.add(b"cICP", bytes([*picture.cicp, 0, 1]))
    pixel = Image.new("L", (1, 1))
    pixel_and_end = len(_save(pixel, "PNG", Picture(picture.colour))) - PNG_HEADER_LENGTH
    metadata = _save(pixel, "PNG", picture, pnginfo=chunks)[PNG_HEADER_LENGTH:-pixel_and_end]
    png = imagecodecs.PNG
    body = imagecodecs.png_encode(picture.samples(), 1, strategy=png.STRATEGY.RLE, filter=png.FILTER.PAETH)
    return b"".join([body[:PNG_HEADER_LENGTH], metadata, body[PNG_HEADER_LENGTH:]])


def _webp(picture: Picture, quality: int | None) -> bytes:
    lossless = picture.lossless and not quality
    effort = {"quality": 25, "method": 2} if lossless else {"quality": quality or DEFAULT_QUALITY}
    return _save(_pillow_image(picture), "WEBP", picture, lossless=lossless, exact=True, **effort)


def _deep_samples(picture: Picture) -> tuple[np.ndarray, int]:
    """Samples and their bits, for the formats that hold at most 12."""
    samples, bits = picture.samples(), min(picture.bits, 12)
    return (
        (samples, 8)
        if samples.dtype == np.uint8
        else ((to_float(samples) * (2**bits - 1) + 0.5).astype(np.uint16), bits)
    )


def _avif(picture: Picture, quality: int | None) -> bytes:
    """Of the libraries at hand, only OpenCV writes both depth and metadata."""
    samples, bits = _deep_samples(picture if picture.alpha is None else picture.as_rgb())
    samples = samples if samples.ndim == 2 else np.ascontiguousarray(samples[..., [2, 1, 0, 3][: samples.shape[2]]])
    quality = quality or (100 if picture.lossless else 90)
    blocks = {
        cv2.IMAGE_METADATA_EXIF: picture.exif,
        cv2.IMAGE_METADATA_XMP: picture.xmp,
        cv2.IMAGE_METADATA_ICCP: picture.icc,
    }
    kept = {kind: np.frombuffer(block, np.uint8) for kind, block in blocks.items() if block}
    options = [cv2.IMWRITE_AVIF_QUALITY, quality, cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_SPEED, 8]
    written, encoded = cv2.imencodeWithMetadata(".avif", samples, list(kept), list(kept.values()), options)
    if not written:
        raise WeatherfixError("the AVIF encoder refused this picture; choose another --format")
    data = bytearray(encoded)
    if picture.cicp or not picture.icc:
        struct.pack_into(">2H", data, data.index(NCLX_BOX) + len(NCLX_BOX), *(picture.cicp or SRGB_CICP))
    return bytes(data)


def _heif(picture: Picture, quality: int | None) -> bytes:
    samples, bits = _deep_samples(picture)
    mode = ("L" if picture.mode == "grey" else "RGB") + "A" * (picture.alpha is not None)
    file = heif_library().from_bytes(mode if bits == 8 else f"{mode};{bits}", samples.shape[1::-1], samples.tobytes())
    primaries, transfer = picture.cicp or SRGB_CICP
    lossless = picture.lossless and not quality
    buffer = BytesIO()
    file.save(
        buffer,
        quality=-1 if lossless else quality or 80,
        chroma=444 if lossless else 420,
        exif=EXIF_PREFIX + picture.exif if picture.exif else None,
        xmp=picture.xmp or None,
        icc_profile=picture.icc or None,
        color_primaries=primaries,
        transfer_characteristics=transfer,
        matrix_coefficients=0 if lossless and picture.mode == "rgb" else 6,
        full_range_flag=1,
        enc_params={"preset": "fast"},
    )
    return buffer.getvalue()


def _bmp(picture: Picture, quality: int | None) -> bytes:
    return _save(_pillow_image(picture), "BMP", picture)


def _gif(picture: Picture, quality: int | None) -> bytes:
    """Each pixel takes the nearest colour of the source's palette, or of a new one."""
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    palette = picture.encoding.get("palette", [])
    if not len(palette):
        reduced = Image.fromarray(picture.colour).quantize(256 if picture.alpha is None else 255)
        palette = np.array(reduced.getpalette(), np.uint8).reshape(-1, 3)
    indices = KDTree(palette).query(picture.colour)[1].astype(np.uint8)
    options = {}
    if picture.alpha is not None and (picture.alpha < 128).any():
        indices[picture.alpha < 128] = options["transparency"] = len(palette)
        palette = np.vstack([palette, np.zeros(3, np.uint8)])
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    return _save(image, "GIF", picture, **options)


@dataclass(frozen=True)
class Format:
    encode: Callable[[Picture, int | None], bytes]
    holds: str
    bits: int = 8
    longest_side: int = 2**31 - 1


FORMATS = {
    "JPEG": Format(_jpeg, "grey cmyk exif xmp icc iptc", longest_side=65500),
    "PNG": Format(_png, "grey alpha exif xmp icc cicp", bits=16),
    "TIFF": Format(encode_tiff, "grey cmyk alpha exif xmp icc iptc", bits=16),
    "WEBP": Format(_webp, "alpha exif xmp icc", longest_side=16383),
    "AVIF": Format(_avif, "grey alpha exif xmp icc cicp", bits=12, longest_side=32768),
    "HEIF": Format(_heif, "grey alpha exif xmp icc cicp", bits=12, longest_side=32768),
    "BMP": Format(_bmp, "grey"),
    "GIF": Format(_gif, "alpha", longest_side=65535),
}
METADATA_NAMES = {
    "exif": "EXIF",
    "xmp": "XMP",
    "iptc": "IPTC",
    "icc": "the ICC profile",
    "cicp": "the HDR or wide-gamut tag",
}


def encode(picture: Picture, format_name: str, quality: int | None = None) -> tuple[bytes, list[str]]:
    """The file, and a note for each thing that is lost."""
    target = FORMATS[format_name]
    holds = target.holds.split()
    if max(picture.colour.shape[:2]) > target.longest_side:
        raise WeatherfixError(f"{format_name} holds at most {target.longest_side} pixels a side; choose PNG or TIFF")
    lost = []
    if format_name != picture.format:
        picture = replace(picture, encoding={})
    if picture.mode not in ("rgb", *holds):
        lost += ["CMYK"] * (picture.mode == "cmyk")
        picture = picture.as_rgb()
    if picture.alpha is not None:
        levels = to_float(picture.alpha)
        if "alpha" not in holds:
            lost += ["alpha"] * bool(levels.min() < 1)
            picture = picture.on_white()
        elif format_name == "GIF" and ((levels > 0) & (levels < 1)).any():
            lost.append("partial alpha")
    if picture.colour.dtype == np.uint16 and picture.bits > target.bits:
        lost.append(f"{picture.bits}-bit depth")
        picture = picture.as_8_bit() if target.bits == 8 else picture
    lost += [name for key, name in METADATA_NAMES.items() if key not in holds and getattr(picture, key)]
    if "exif" not in holds:  # nothing would tell a viewer to turn it
        picture = Picture.from_samples(
            upright(picture.samples(), picture.orientation), dpi=picture.dpi, encoding=picture.encoding
        )
    notes = [*picture.notes, *([f"{format_name} cannot hold {', '.join(lost)}"] if lost else [])]
    notes += [f"--quality does not apply to {format_name}"] if quality and format_name not in LOSSY_FORMATS else []
    return target.encode(picture, quality), notes
