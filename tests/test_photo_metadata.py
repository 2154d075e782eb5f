"""Whatever a photo holds besides its pixels is kept, or named in a note."""

import hashlib
import io
import re
import struct
import zlib
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from photo_files import RGB, box, converted, decoded, png_with, saved, segment
from PIL import ExifTags, Image

from derain_cli.media.encoding import FORMATS, encode
from derain_cli.media.picture import Picture

CLIP = box(b"ftyp", b"isom\0\0\0\0") + box(b"mdat", b"frames")
EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"
WITH_XMP = [name for name, target in FORMATS.items() if "xmp" in target.holds]


def packet(attributes="", elements=""):
    spaces = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    description = f'<rdf:Description rdf:about="" {attributes}>{elements}</rdf:Description>'
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {spaces}>{description}</rdf:RDF></x:xmpmeta>'.encode()


def properties(*packets):
    found = {}
    for description in (node for xml in packets for node in ElementTree.fromstring(xml)[0]):
        found |= description.attrib | {node.tag: node.text for node in description}
    return {name.partition("}")[2]: value for name, value in found.items() if "purl.org" in name}


def jpeg_packets(data):
    """The main packet, and the extension that it points to."""
    image = Image.open(io.BytesIO(data))
    main = image.info["xmp"]
    if not (pointer := re.search(rb'HasExtendedXMP="(\w{32})"', main)):
        return [main]
    extension = b"".join(body[75:] for _, body in image.applist if body.startswith(EXTENSION + pointer[1]))
    assert hashlib.md5(extension).hexdigest().upper().encode() == pointer[1]
    return [main, extension]


@pytest.mark.parametrize("format_name", WITH_XMP)
def test_extended_xmp_is_kept(format_name):
    extension, guid = packet(f'dc:source="{"x" * 70_000}"'), b"A" * 32
    head = EXTENSION + guid + len(extension).to_bytes(4)
    parts = [segment(0xE1, head + at.to_bytes(4) + extension[at : at + 60_000]) for at in (60_000, 0)]
    main = packet(f'dc:title="Ice" xmlns:xmpNote="http://ns.adobe.com/xmp/note/" xmpNote:HasExtendedXMP="{"A" * 32}"')
    output, notes = converted(saved("JPEG", xmp=main, extra=b"".join(parts)), format_name)
    packets = jpeg_packets(output) if format_name == "JPEG" else [decoded(output).xmp]
    assert (properties(*packets), notes) == ({"title": "Ice", "source": "x" * 70_000}, "")


@pytest.mark.parametrize("format_name", WITH_XMP)
def test_megabytes_of_xmp_are_ordinary(format_name):
    xmp = packet('dc:title="Ice"', f"<dc:source>{'é' * 1_500_000}</dc:source>")
    output, notes = converted(png_with((b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(xmp))), format_name)
    if format_name == "JPEG":
        main, extension = jpeg_packets(output)
        assert (properties(main), properties(main, extension)) == ({"title": "Ice"}, properties(xmp))
        assert "extended XMP" in notes
    else:
        assert (decoded(output).xmp, notes) == (xmp, "")


@given(st.lists(st.integers(0, 70_000) | st.integers(65_100, 65_400), min_size=1, max_size=3))
def test_xmp_of_any_length_fits_a_jpeg(lengths):
    xmp = packet(" ".join(f'dc:p{index}="{"x" * length}"' for index, length in enumerate(lengths)))
    assert properties(*jpeg_packets(encode(Picture(RGB, xmp=xmp), "JPEG")[0])) == properties(xmp)


def test_long_xmp_that_is_not_xml_is_named():
    assert encode(Picture(RGB, xmp=b"<" * 80_000), "JPEG")[1] == ["JPEG cannot hold its XMP, which is over 64 KB"]


def test_long_exif_fits_a_jpeg():
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "x" * 80_000
    output, _ = converted(saved("PNG", exif=exif), "JPEG")
    assert Image.open(io.BytesIO(output)).getexif()[ExifTags.Base.ImageDescription] == "x" * 80_000


def geotiff():
    buffer = io.BytesIO()
    tags = [(33550, "d", 3, (30.0, 30.0, 0.0)), (34735, "H", 4, (1, 1, 0, 0)), (65000, "s", 0, "KEEPME")]
    tifffile.imwrite(buffer, RGB, extratags=tags, byteorder=">", bigtiff=True)
    return buffer.getvalue()


PATH = b"8BIM\x07\xd0\x04Clip\0" + (6).to_bytes(4) + b"KEEPME"
BOUND_TO_A_FORMAT = {
    "the APP7 segment": saved("JPEG", extra=segment(0xE7, b"KEEPME")),
    "the comment": saved("JPEG", comment=b"another", extra=segment(0xFE, b"KEEPME")),
    "the data after the picture": saved("JPEG") + b"KEEPME",
    "Photoshop paths": saved("JPEG", extra=segment(0xED, b"Photoshop 3.0\0" + PATH)),
    "PNG text": png_with((b"tEXt", b"parameters\0KEEPME")),
    "the prVt chunk": png_with((b"prVt", b"KEEPME")),
    "HDR mastering data": png_with((b"mDCV", b"KEEPME" * 4)),
    "GeoTIFF tags, TIFF tag 65000": geotiff(),
    "the sefd box": saved("AVIF", speed=10) + box(b"sefd", b"KEEPME"),
    "the note box": encode(Picture(RGB), "JPEG XL")[0] + box(b"note", b"KEEPME"),
}


@pytest.mark.parametrize("name", BOUND_TO_A_FORMAT)
def test_metadata_stays_in_its_own_format_and_is_named_in_others(name):
    data = BOUND_TO_A_FORMAT[name]
    output, notes = converted(data, decoded(data).format)
    assert (output.count(b"KEEPME"), notes) == (data.count(b"KEEPME"), "")
    assert converted(data, "WEBP")[1] == f"WEBP cannot hold {name}"


def with_webp_chunk(chunk):
    body = saved("WEBP")[8:] + chunk
    return b"RIFF" + struct.pack("<I", len(body)) + body


@pytest.mark.parametrize(
    ("data", "note"),
    [
        (saved("JPEG") + CLIP, "motion clip"),
        (saved("JPEG")[:-2] + CLIP, "motion clip"),
        (saved("JPEG") + b"MotionPhoto_Data" + CLIP + b"SEFT", "motion clip"),
        (encode(Picture(RGB), "HEIF")[0] + box(b"mpvd", CLIP), "motion clip"),
        (saved("AVIF", speed=10) + CLIP, "motion clip"),
        (saved("JPEG") + saved("JPEG"), "extra pictures"),
        (saved("MPO", save_all=True, append_images=[Image.fromarray(RGB)]), "extra pictures"),
        (saved("JPEG", extra=segment(0xEB, b"JP\0\1\0\0\0\1" + box(b"jumb", b"c2pa"))), "Content Credentials"),
        (png_with((b"prVT", b"bound to the pixels")), "prVT chunk"),
        (saved("PNG") + b"more", "data after the picture"),
        (saved("GIF") + b"more", "data after the picture"),
        (with_webp_chunk(b"\x1b[2J\2\0\0\0hi"), "??2J chunk"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_go_with_new_pixels_is_named(data, note):
    output, notes = converted(data, decoded(data).format)
    assert note in notes and ";" not in notes
    assert decoded(output).notes == ()


def test_pointers_to_a_dropped_clip_go_with_it():
    xmp = packet('GCamera:MotionPhoto="1" dc:title="Ice"', "<GCamera:MicroVideo>1</GCamera:MicroVideo>")
    assert decoded(saved("JPEG", xmp=xmp) + CLIP).xmp == packet('dc:title="Ice"')


def test_previews_padding_and_defaults_get_no_note():
    camera = bytearray(saved("MPO", save_all=True, append_images=[Image.fromarray(RGB)]))
    first = camera.index(struct.pack("<II", 0x030000, camera.index(b"\xff\xd8", 2)))
    struct.pack_into("<I", camera, first + 16, 0x010002)  # a large thumbnail
    plain = png_with((b"gAMA", (45455).to_bytes(4)), (b"tIME", bytes(7)), (b"bKGD", bytes(6)))
    for data in (bytes(camera) + bytes(500), saved("JPEG", dpi=(72, 72)) + b"\xff" * 9, plain):
        assert [converted(data, name)[1] for name in ("JPEG", "PNG", "WEBP")] == ["", "", ""]


def test_geotiff_tags_keep_their_types():
    tags = tifffile.TiffFile(io.BytesIO(converted(geotiff(), "TIFF")[0])).pages.first.tags
    assert [(tags[code].dtype, tags[code].value) for code in (33550, 34735)] == [(12, (30, 30, 0)), (3, (1, 1, 0, 0))]


def test_photoshop_paths_cross_between_jpeg_and_tiff():
    tiff, notes = converted(BOUND_TO_A_FORMAT["Photoshop paths"], "TIFF")
    assert (Image.open(io.BytesIO(tiff)).tag_v2[34377], notes) == (PATH, "")
    assert Image.open(io.BytesIO(converted(tiff, "JPEG")[0])).info["photoshop"] == {2000: b"KEEPME"}


def test_the_adobe_rgb_marker_and_accents_reach_tiff_and_come_back():
    exif = Image.Exif()
    exif[ExifTags.Base.Copyright] = "© Zoë".encode()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: "R03"}}
    data = saved("JPEG", exif=exif)
    for format_name in ("TIFF", "TIFF", "JPEG"):
        data, notes = converted(data, format_name)
        with Image.open(io.BytesIO(data)) as image:
            assert (image.getexif().get_ifd(ExifTags.IFD.Interop), notes) == ({1: "R03"}, "")
        assert "© Zoë".encode() in data


def test_gamma_is_kept_or_named():
    data = png_with((b"gAMA", (100_000).to_bytes(4)))
    assert Image.open(io.BytesIO(converted(data, "PNG")[0])).info["gamma"] == 1
    assert converted(data, "JPEG")[1] == "JPEG cannot hold gamma"


def test_narrow_range_is_kept_or_stretched():
    data = png_with((b"cICP", bytes([1, 13, 0, 0])), pixels=np.array([[16, 126, 235]], np.uint8))
    same, notes = converted(data, "PNG")
    assert (b"cICP\1\x0d\0\0" in same, decoded(same).colour.ravel().tolist(), notes) == (True, [16, 126, 235], "")
    other, notes = converted(data, "TIFF")
    assert tifffile.imread(io.BytesIO(other)).tolist() == [[0, 128, 255]] and "narrow-range" in notes


def test_an_avifs_crop_is_applied():
    data = saved("AVIF", speed=10, icc_profile=bytes(28))  # whose box is as long as a crop's
    cropped = data.replace(b"colrprof" + bytes(28), b"clap" + struct.pack(">8i", 32, 1, 16, 1, -16, 1, 0, 1))
    associations = cropped.index(b"ipma")
    essential = cropped[:associations] + cropped[associations:].replace(b"\x83\x04", b"\x83\x84", 1)
    assert np.array_equal(decoded(essential).colour, decoded(data).colour[16:32, :32])
