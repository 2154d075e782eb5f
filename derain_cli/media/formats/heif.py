"""HEIC and AVIF, which share their container."""

import struct
from io import BytesIO
from types import ModuleType

import cv2
import imagecodecs
import numpy as np
from PIL import Image

from derain_cli.errors import WeatherfixError
from derain_cli.media.formats import av1
from derain_cli.media.formats.heif_items import Contents
from derain_cli.media.formats.xmp import fresh_xmp
from derain_cli.media.metadata import EXIF_PREFIX, SRGB_CICP, fresh_exif, unusual_cicp
from derain_cli.media.picture import Picture, check_header

NCLX_BOX = b"colrnclx"
MOST_BITS = 12


def heif_library() -> ModuleType:
    try:
        import pillow_heif
    except ImportError as error:
        raise WeatherfixError("HEIC needs the heic extra; install it with `pip install pillow-heif`") from error
    return pillow_heif


def decode_avif(image: Image.Image, data: bytes) -> Picture:
    contents = Contents(data)
    for item in contents.items.values():
        properties = dict(item.properties)
        if item.kind == b"av01" and b"auxC" not in properties:
            width, height = struct.unpack_from(">II", properties[b"ispe"], 4)
            if not av1.is_coded_at(item.start, width, height):
                raise EOFError(f"its data is not of the {width}×{height} pixels that it states")
    header = data[: data.find(b"mdat")]
    samples, bits = imagecodecs.avif_decode(data), 8
    if samples.dtype == np.uint16:
        bits = 12 if header[header.index(b"av1C") + 6] & 0x20 else 10
    colours = (box[4:10] for name, box in contents.primary.properties if name == b"colr" and box[:4] == b"nclx")
    primaries, transfer, matrix = struct.unpack(">3H", next(colours, b"\0\2" * 3))
    if aperture := dict(contents.primary.properties).get(b"clap"):
        samples = _cropped(samples, aperture)
    # Lossless files store RGB itself, which is matrix 0.
    picture = Picture.from_levels(samples, bits, cicp=unusual_cicp(primaries, transfer), lossless=matrix == 0)
    return contents.account_for(picture)


def _cropped(samples: np.ndarray, aperture: bytes) -> np.ndarray:
    """libavif leaves the crop to its caller, and like it we pass over one that is out of bounds."""
    width, height, right, down = (above / (below or 1) for above, below in struct.iter_unpack(">iI", aperture))
    top, left = round((samples.shape[0] - height) / 2 + down), round((samples.shape[1] - width) / 2 + right)
    crop = samples[top : top + round(height), left : left + round(width)]
    return crop if min(top, left) >= 0 and crop.size and crop.shape[:2] == (height, width) else samples


def decode_heif(data: bytes) -> Picture:
    library = heif_library()
    file = library.open_heif(BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_header(file.size[0], file.size[1], len(file))
    info = dict(file.info)
    library.set_orientation(info)  # the decoder has turned the pixels, so the tags must not turn them again
    nclx = info.get("nclx_profile") or {}
    picture = Picture.from_levels(
        np.array(file),
        info["bit_depth"],
        exif=fresh_exif(info.get("exif") or b""),
        xmp=fresh_xmp(info.get("xmp")),
        icc=info.get("icc_profile") or b"",
        cicp=unusual_cicp(nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None,
        format="HEIF",
        lossless=nclx.get("matrix_coefficients") == 0,
    )
    return Contents(data).account_for(picture.unpremultiplied() if file.premultiplied_alpha else picture)


def fit_avif(picture: Picture, quality: int | None) -> tuple[Picture, list[str]]:
    if picture.mode == "rgb" or picture.alpha is None:
        return picture, []
    return picture.as_rgb(), ["AVIF cannot hold a grey ICC profile beside alpha"] * bool(picture.icc)


def encode_avif(picture: Picture, quality: int | None) -> bytes:
    """Of the libraries at hand, only OpenCV writes both depth and metadata."""
    samples, bits = picture.levels(MOST_BITS)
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
    return bytes(data) + picture.encoding.get("boxes", b"")


def encode_heif(picture: Picture, quality: int | None) -> bytes:
    samples, bits = picture.levels(MOST_BITS)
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
    return buffer.getvalue() + picture.encoding.get("boxes", b"")
