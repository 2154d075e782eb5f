"""JPEG XL."""

import io
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from photo_files import RGB, converted, decoded, saved
from PIL import ExifTags, Image, ImageOps

from derain_cli import Restorer, WeatherfixError
from derain_cli.media.encoding import encode
from derain_cli.media.picture import Picture

DEEP = RGB.astype(np.uint16) * 257
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">Snow</x:xmpmeta>'


def test_a_bare_codestream_is_restored_losslessly(cli):
    Path("in.jxl").write_bytes(imagecodecs.jpegxl_encode(RGB, lossless=True))
    cli("restore --kind snow in.jxl out.jxl").assert_ok()
    assert np.array_equal(imagecodecs.jpegxl_decode(Path("out.jxl").read_bytes()), Restorer("snow")(RGB))


@pytest.mark.parametrize("colour", [RGB, DEEP], ids=["8", "16"])
def test_lossy_stays_lossy_and_close(colour):
    back = decoded(encode(Picture(colour, alpha=colour[..., 0], lossless=False), "JPEG XL")[0])
    assert (back.lossless, back.cicp, back.colour.dtype) == (False, None, colour.dtype)
    assert cv2.PSNR(back.as_8_bit().samples(), np.dstack([RGB, RGB[..., 0]])) > 33


@pytest.mark.parametrize("colour", [RGB, DEEP], ids=["8", "16"])
@pytest.mark.parametrize("lossless", [True, False])
def test_the_profile_is_kept(colour, lossless):
    data, notes = encode(Picture(colour, icc=ADOBE_RGB, lossless=lossless), "JPEG XL")
    back = decoded(data)
    assert (back.icc, notes) == (ADOBE_RGB, [])
    assert cv2.PSNR(back.as_8_bit().rgb(), RGB) > (99 if lossless else 33)


@pytest.mark.parametrize("cicp", [(9, 16), (9, 18), (12, 13)])
def test_the_hdr_tag_and_depth_are_kept(cicp):
    data, notes = encode(Picture(DEEP, cicp=cicp, bits=10), "JPEG XL")
    back = decoded(data)
    assert (back.cicp, back.bits, notes) == (cicp, 10, [])
    assert b"cicp\0\0\0\0" + bytes(cicp) in imagecodecs.jpegxl_info(data)["iccprofile"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_repacked_jpeg_is_upright_with_its_metadata(orientation):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Make: "Camera"})
    jpeg = saved("JPEG", exif=exif, xmp=XMP, icc_profile=ADOBE_RGB, quality=95, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(jpeg))))
    for data in (imagecodecs.jpegxl_encode_jpeg(jpeg), converted(jpeg, "JPEG XL")[0]):
        image = Image.open(io.BytesIO(converted(data, "PNG")[0]))
        assert cv2.PSNR(np.asarray(ImageOps.exif_transpose(image)), expected) > 35
        assert (image.getexif()[ExifTags.Base.Make], image.info["xmp"]) == ("Camera", XMP)
        assert image.info["icc_profile"] == ADOBE_RGB


def test_a_lossy_picture_with_a_profile_comes_out_in_srgb():
    """libjxl decodes these to linear light."""
    picture = decoded(Path(__file__).with_name("lossy-with-profile.jxl").read_bytes())  # which imagecodecs cannot write
    assert (
        cv2.PSNR(picture.rgb(), np.full((32, 40, 3), (200, 100, 50), np.uint8)) > 45 and "to sRGB" in picture.notes[0]
    )


@pytest.mark.parametrize("cicp", [(9, 16), (9, 18), (12, 13)])
def test_a_lossy_picture_with_a_colour_tag_is_written_exactly(cicp):
    back = decoded(encode(Picture(DEEP, cicp=cicp, lossless=False), "JPEG XL")[0])
    assert back.cicp == cicp and np.array_equal(back.colour, DEEP)


def test_further_channels_are_dropped_with_a_note():
    samples = np.dstack([RGB, RGB])
    picture = decoded(imagecodecs.jpegxl_encode(samples, lossless=True, photometric="rgb", hasalpha=True))
    assert np.array_equal(picture.samples(), samples[..., :4]) and "channels" in picture.notes[0]


def test_an_unknown_colour_tag_is_named():
    assert encode(replace(Picture(RGB), cicp=(5, 13)), "JPEG XL")[1] == ["JPEG XL cannot hold its colour tag"]


def test_an_animation_is_refused():
    with pytest.raises(WeatherfixError, match="animation"):
        decoded(imagecodecs.jpegxl_encode(np.stack([RGB, RGB])))
