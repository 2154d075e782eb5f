"""A file that holds less than it says is an error, not a grey, black or shorter result."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import ffmpeg, photo
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from derain_cli import WeatherfixError
from derain_cli.media.images import decode_picture

COPY = "restore --kind snow --strength 0"


def encoded(rgb, format_name, **options):
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, format_name, **options)
    return bytearray(buffer.getvalue())


def claiming(width, height, format_name, **options):
    """A 64×48 photo whose header gives another size."""
    data = encoded(photo(48, 64), format_name, **options)
    if format_name == "JPEG":
        frame = data.index(b"\xff\xc2" if options.get("progressive") else b"\xff\xc0")
        struct.pack_into(">HH", data, frame + 5, height, width)
    elif format_name == "PNG":
        struct.pack_into(">II", data, 16, width, height)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif format_name == "GIF":
        struct.pack_into("<HH", data, 6, width, height)
    else:
        struct.pack_into("<H", data, data.index(struct.pack("<HHI", 257, 3, 1)) + 8, height)
    return bytes(data)


@pytest.mark.parametrize(
    ("size", "format_name", "options"),
    [
        ((15000, 15000), "JPEG", {}),
        ((15000, 15000), "JPEG", {"progressive": True}),
        ((15000, 15000), "GIF", {}),
        ((64, 96), "JPEG", {}),
        ((64, 96), "JPEG", {"restart_marker_rows": 1}),
        ((64, 96), "PNG", {}),
        ((64, 96), "TIFF", {"compression": "tiff_lzw"}),
    ],
)
def test_a_picture_that_cannot_fill_its_size_is_refused(size, format_name, options):
    with pytest.raises(WeatherfixError, match=r"^file: is truncated or corrupt"):
        decode_picture(claiming(*size, format_name, **options), "file")


def test_padding_does_not_pass_for_pixels():
    data = claiming(2000, 2000, "JPEG", progressive=True, comment=bytes(60_000)) + bytes(60_000)
    with pytest.raises(WeatherfixError, match="cannot fill 2000×2000"):
        decode_picture(data, "file")


@given(
    st.integers(1, 90),
    st.integers(1, 90),
    st.fixed_dictionaries(
        {"quality": st.integers(1, 100), "subsampling": st.integers(0, 2), "restart_marker_blocks": st.integers(0, 3)},
        optional={"progressive": st.just(True), "optimize": st.just(True)},
    ),
)
def test_a_whole_jpeg_decodes_as_pillow_has_it(height, width, options):
    data = bytes(encoded(photo(height, width), "JPEG", **options)) + b"a phone's \xff\xd9 trailer"
    assert np.array_equal(decode_picture(data, "file").rgb(), np.asarray(Image.open(io.BytesIO(data))))


@pytest.mark.parametrize(
    ("format_name", "options"),
    [("JPEG", {"optimize": True}), ("JPEG", {"progressive": True}), ("PNG", {}), ("GIF", {})],
)
def test_a_black_picture_is_small_but_whole(format_name, options):
    data = encoded(np.zeros((600, 800), np.uint8), format_name, **options)
    assert decode_picture(bytes(data), "file").colour.shape[:2] == (600, 800)


@pytest.mark.parametrize("name", ["a.ts", "a.m2ts", "a.mpg", "a.mpeg", "a.ogv", "a.wmv"])
def test_a_stream_cut_within_a_packet_is_an_error(cli, name):
    options = {"a.ts": "-c:v libx264", "a.m2ts": "-c:v libx264", "a.mpeg": "-f vob", "a.wmv": "-an"}.get(name, "")
    ffmpeg(f"-f lavfi -i testsrc2=s=160x120:d=2:r=25 -f lavfi -i sine=d=2 {options} {name}")
    cli(f"{COPY} {name} whole.mkv").assert_ok()
    whole = Path(name).read_bytes()
    for share in (0.3, 0.45, 0.6, 0.7, 0.9, 0.97, 0.999):
        Path(name).write_bytes(whole[: int(len(whole) * share) | 1])
        cli(f"{COPY} {name} out.mkv").assert_refused(1, name, "truncated")
    assert not Path("out.mkv").exists()
