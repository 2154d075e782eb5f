"""Photos come back as they went in. Outputs are read with other libraries than wrote them where one can."""

import io
import json
import struct
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import photo, weathered
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, IptcImagePlugin, JpegImagePlugin, PngImagePlugin

from derain_cli import Restorer, WeatherfixError
from derain_cli.media.encoding import FORMATS, encode
from derain_cli.media.images import decode_picture, read_rgb
from derain_cli.media.picture import CHANNELS, Picture
from derain_cli.networks.weights import Model, save_model

pillow_heif.register_heif_opener()

SNOW = "restore --kind snow"
SNOWY = weathered(photo(48, 64))
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><dc:title>Snow</dc:title></x:xmpmeta>'


def shown(path):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def random_picture(seed, height, width, mode, alpha, dtype):
    shape = (height, width, CHANNELS[mode] + alpha)
    samples = np.random.default_rng(seed).integers(np.iinfo(dtype).max, size=shape, dtype=dtype, endpoint=True)
    return Picture.from_samples(samples, mode)


pictures = st.builds(
    random_picture,
    st.integers(0, 9),
    st.integers(1, 80),
    st.integers(1, 40),
    st.sampled_from(list(CHANNELS)),
    st.booleans(),
    st.sampled_from([np.uint8, np.uint16]),
)


@pytest.mark.parametrize("format_name", FORMATS)
@given(picture=pictures)
def test_every_picture_is_kept_or_its_loss_is_named(format_name, picture):
    data, notes = encode(picture, format_name)
    back = decode_picture(data, "file")
    assert (back.format, back.colour.shape[:2]) == (format_name, picture.colour.shape[:2])
    if not notes and format_name not in ("JPEG", "GIF"):
        assert np.array_equal(back.rgb(), picture.rgb())
        assert picture.alpha is None or np.array_equal(back.alpha, picture.alpha)
    if format_name == "TIFF":
        assert np.array_equal(tifffile.imread(io.BytesIO(data)).ravel(), picture.samples().ravel())
    if format_name == "TIFF" or (format_name == "PNG" and picture.mode != "cmyk"):
        assert (back.mode, notes) == (picture.mode, [])


@given(pictures, st.integers(1, 8))
def test_an_edit_reaches_only_its_own_pixels(picture, orientation):
    picture = replace(picture, orientation=orientation)
    rgb = picture.rgb().copy()
    rgb[0, 0] //= 2
    edited = picture.with_rgb(rgb)
    assert (edited.colour != picture.colour).any(axis=2).sum() <= 1
    np.testing.assert_allclose(edited.rgb(), rgb, atol=1)


@pytest.mark.parametrize("source", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_shows_upright_in_every_format(cli, source, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(SNOWY).save(f"in.{source}", exif=exif, lossless=True)
    expected = Restorer("snow")(shown(io.BytesIO(Path(f"in.{source}").read_bytes())))
    for suffix in ("jpg", "png", "tif", "webp", "avif", "heic", "bmp") if source == "png" else ("png",):
        cli(f"{SNOW} in.{source} out.{suffix}").assert_ok()
        result = shown(io.BytesIO(Path(f"out.{suffix}").read_bytes()))
        assert cv2.PSNR(result, expected) > (30 if suffix == "jpg" else 99), suffix
        assert cv2.PSNR(read_rgb(Path(f"out.{suffix}")), result) > 99


@pytest.mark.parametrize("source", ["jpg", "png", "tif", "webp", "avif", "heic"])
@pytest.mark.parametrize("output", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_metadata_crosses_formats(cli, source, output):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Camera"
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2020:01:02 03:04:05"}
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    if source == "tif":
        exif[ExifTags.Base.XMLPacket] = XMP
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP)
    Image.fromarray(SNOWY).save(
        f"in.{source}", exif=exif.tobytes(), icc_profile=ICC, xmp=XMP, pnginfo=text, dpi=(300, 300)
    )
    cli(f"{SNOW} in.{source} out.{output}").assert_ok()
    with Image.open(f"out.{output}") as image:
        tags = image.getexif()
        assert tags[ExifTags.Base.Make] == "Camera"
        assert tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] == "2020:01:02 03:04:05"
        assert tags.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] == "N"
        assert (image.info["icc_profile"], image.info["xmp"]) == (ICC, XMP)
        if {source, output} <= {"jpg", "png", "tif"}:
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_jpeg_keeps_its_quality_and_captions_and_loses_its_thumbnail(cli):
    thumbnail = cv2.imencode(".jpg", photo(8, 8))[1].tobytes()
    first = struct.pack("<HHHI4sI", 1, 0x10F, 2, 4, b"Cam\0", 26)
    second = struct.pack("<HHHIIHHIII", 2, 0x201, 4, 1, 56, 0x202, 4, 1, len(thumbnail), 0)
    caption = b"\xff\xed\x00\x24Photoshop 3.0\x008BIM\x04\x04\0\0\0\0\0\x08\x1c\x02\x78\0\x03Ice"
    exif = b"Exif\0\0II*\0\x08\0\0\0" + first + second + thumbnail
    Image.fromarray(SNOWY).save("in.jpg", quality=83, subsampling=1, progressive=True, exif=exif, extra=caption)
    cli(f"{SNOW} in.jpg out.jpg").assert_ok()
    cli(f"{SNOW} in.jpg low.jpg --quality 20").assert_ok()
    with Image.open("in.jpg") as before, Image.open("out.jpg") as after, Image.open("low.jpg") as low:
        assert after.quantization == before.quantization != low.quantization
        assert (JpegImagePlugin.get_sampling(after), after.info["progressive"]) == (1, 1)
        assert IptcImagePlugin.getiptcinfo(after) == {(2, 120): b"Ice"}
        assert (after.getexif()[0x10F], after.getexif().get_ifd(ExifTags.IFD.IFD1)) == ("Cam", {})
    assert thumbnail not in Path("out.jpg").read_bytes()


def test_strength_zero_returns_a_jpegs_pixels(cli):
    Image.fromarray(SNOWY).save("in.jpg", quality=70)
    cli(f"{SNOW} in.jpg out.jpg --strength 0").assert_ok()
    assert np.array_equal(shown("out.jpg"), shown("in.jpg"))


@pytest.mark.parametrize(
    "options",
    [{"compression": "lzw"}, {"planarconfig": "separate"}, {"byteorder": ">"}, {"bigtiff": True}, {"tile": (16, 16)}],
)
def test_16_bit_tiffs_as_editors_write_them(cli, options):
    deep = SNOWY.astype(np.uint16) * 256 + 77
    tifffile.imwrite(
        "in.tif", deep.transpose(2, 0, 1) if "planarconfig" in options else deep, photometric="rgb", **options
    )
    cli(f"{SNOW} in.tif out.tif").assert_ok()
    assert np.array_equal(cv2.imread("out.tif", cv2.IMREAD_UNCHANGED)[..., ::-1], Restorer("snow")(deep))


def test_losses_are_said(cli):
    cv2.imwrite("in.png", np.full((8, 8, 4), 30000, np.uint16))
    assert "JPEG cannot hold alpha, 16-bit depth" in cli(f"{SNOW} in.png out.jpg").assert_ok().err


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tif", "avif", "heic"])
def test_animations_and_pages_are_refused(cli, suffix):
    Image.fromarray(SNOWY).save(f"in.{suffix}", save_all=True, append_images=[Image.fromarray(255 - SNOWY)])
    cli(f"{SNOW} in.{suffix} out.png").assert_refused(1, f"in.{suffix}", "animation or multi-page")


@pytest.mark.parametrize("format_name", FORMATS)
@given(share=st.floats(0.01, 0.9))
def test_truncated_files_are_refused(format_name, share):
    data, _ = encode(Picture(SNOWY), format_name)
    with pytest.raises(WeatherfixError, match=r"^file: "):
        decode_picture(data[: int(len(data) * share)], "file")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16000, 60000])
def test_huge_pictures_are_refused_from_their_header(side):
    data = bytearray(encode(Picture(SNOWY), "PNG")[0])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(WeatherfixError, match="250 MP"):
        decode_picture(bytes(data), "file")


def test_heic_without_the_extra_says_how_to_install_it(cli, monkeypatch):
    Image.fromarray(SNOWY).save("in.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    cli(f"{SNOW} in.heic out.jpg").assert_refused(1, "in.heic", "pip install")


def test_files_from_real_devices(cli, data):
    files = [path for path in (data / "formats").glob("*/*") if path.parent.name != "video"]
    model = Model("sgan", {"widths": [4], "depths": [0], "inception_blocks": 0}, "snow")
    model.network.head.project.bias.data += 0.06  # the shipped one would change nothing, and so copy most files
    save_model(model, Path("brighter.safetensors"))
    finished = cli("restore --model brighter.safetensors --json", *files, "out")
    records = [json.loads(line) for line in finished.out.splitlines()]
    refused = {Path(record["input"]).name for record in records if record["error"]}
    assert refused == {"anim.webp", "chi.gif", "colors-animated-8bpc.avif", "multipage.tiff", "zPug_3.heic"}
    assert len(records) == len(files)
    for record in (record for record in records if not record["error"]):
        before, after = (decode_picture(Path(record[key]).read_bytes(), key) for key in ("input", "output"))
        for kept in ("format", "mode", "icc", "cicp", "bits", "lossless"):
            assert getattr(after, kept) == getattr(before, kept), (record["input"], kept)
        assert (after.colour.dtype, after.alpha is None) == (before.colour.dtype, before.alpha is None)
        assert cv2.PSNR(after.as_8_bit().on_white().rgb(), before.as_8_bit().on_white().rgb()) > 28, record["input"]
        if "gainmap" in record["input"]:
            assert record["notes"] == ["its HDR gain map is dropped"]
        elif "jpeg_" in record["input"]:
            assert record["notes"] == [], record["input"]
