"""From an image file's bytes to a `Picture`. The format is told from the content, never from the name."""

from dataclasses import replace
from io import BytesIO

from PIL import Image

from derain_cli.media.files import HEIF_SIGNATURE
from derain_cli.media.formats import heif, ifd, jpeg, jxl, png, simple, tiff, xmp
from derain_cli.media.metadata import exif_orientation, fresh_exif
from derain_cli.media.picture import MOST_PIXELS, Picture, check_header

# The formats that Pillow opens, and whose common metadata it finds.
DECODERS = {
    "JPEG": jpeg.decode_jpeg,
    "PNG": png.decode_png,
    "WEBP": simple.decode_webp,
    "AVIF": heif.decode_avif,
    "BMP": simple.decode_bmp,
    "GIF": simple.decode_gif,
}

# Pillow's own limit is below ours.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)


def decode(data: bytes) -> Picture:
    if HEIF_SIGNATURE.match(data) and b"avif" not in data[:40]:
        return heif.decode_heif(data)
    if data.startswith(ifd.SIGNATURES):
        return tiff.decode_tiff(data)
    if data.startswith((jxl.CODESTREAM, jxl.CONTAINER)):
        return jxl.decode_jxl(data)
    image = Image.open(BytesIO(data), formats=list(DECODERS))
    # A JPEG's further frames are previews, depth maps or gain maps, not an animation.
    format_name = "JPEG" if image.format == "MPO" else str(image.format)
    check_header(*image.size, 1 if format_name == "JPEG" else getattr(image, "n_frames", 1))
    picture = DECODERS[format_name](image, data)
    exif = fresh_exif(picture.exif or image.info.get("exif") or b"")
    packet = picture.xmp or xmp.fresh_xmp(image.info.get("xmp"))
    orientation = exif_orientation(exif) or xmp.orientation(packet)
    dpi = image.info.get("dpi")
    return replace(
        picture,
        format=format_name,
        orientation=orientation if orientation <= 8 else 1,
        exif=exif,
        xmp=packet,
        icc=picture.icc or image.info.get("icc_profile") or b"",
        dpi=(float(dpi[0]), float(dpi[1])) if dpi and min(dpi) > 0 else None,
    )
