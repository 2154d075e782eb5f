"""A photo is judged by its picture data, not by what surrounds it."""

import io
import struct

import numpy as np
import pytest
from helpers import photo
from hypothesis import given
from hypothesis import strategies as st
from photo_files import RGB, decoded, png_with, saved
from PIL import Image

from derain_cli import WeatherfixError

END = b"\xff\xd9"
CODINGS = [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}]
CODINGS.append({"progressive": True, "restart_marker_blocks": 3})


@pytest.mark.parametrize("coding", CODINGS, ids=str)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(10, 100), st.tuples(*[st.integers(0, 300)] * 2))
def test_a_jpeg_with_all_its_pixels_is_whole_however_it_ends(coding, height, width, quality, flat):
    rgb = photo(height, width)
    rgb[min(flat) : max(flat)] = 255  # which good tables code as a run of zeros
    data = saved("JPEG", rgb, quality=quality, **coding)
    expected = np.asarray(Image.open(io.BytesIO(data)))
    padded = [bytes(700), bytes(700) + END] if data[-3] else []  # after data that ends in zeros, it looks like damage
    for ending in (END, b"", b"\xff", b"\xff" * 40 + END, b"junk" + END, *padded):
        assert np.array_equal(decoded(data[:-2] + ending).rgb(), expected), ending[:4]


@pytest.mark.parametrize("coding", CODINGS, ids=str)
@pytest.mark.parametrize("share", [0.2, 0.5, 0.8, 0.95])
def test_a_jpeg_with_missing_or_zeroed_data_is_refused(coding, share):
    data = saved("JPEG", photo(240, 320), quality=90, **coding)
    kept = data[: int(len(data) * share)]
    zeroed = kept.ljust(len(data) - 2, b"\0")
    hole = kept[:-2048] + bytes(2048) + data[len(kept) :]
    for damaged in (kept, kept + END, zeroed, zeroed + END, hole, kept[:-2048] + data[len(kept) :]):
        with pytest.raises(WeatherfixError, match=r"^file: is truncated or corrupt"):
            decoded(damaged)


def test_a_progressive_jpeg_needs_every_scan():
    data = saved("JPEG", progressive=True)
    with pytest.raises(WeatherfixError, match="scans are missing"):
        decoded(data[: data.rindex(b"\xff\xc4")] + END)


@pytest.mark.parametrize("missing", range(2, 12))
def test_a_jpeg_without_its_last_few_bytes_is_refused(missing):
    with pytest.raises(WeatherfixError, match="truncated"):
        decoded(saved("JPEG", quality=95)[: -2 - missing])


def test_broken_exif_does_not_spoil_a_picture():
    assert np.array_equal(decoded(png_with((b"eXIf", b"not a directory"))).rgb(), RGB)


@pytest.mark.parametrize("size", [(128, 96), (64, 49), (32, 24)])
def test_an_avif_is_not_scaled_to_the_size_that_it_states(size):
    data = bytearray(saved("AVIF", speed=10))
    struct.pack_into(">II", data, data.index(b"ispe") + 8, *size)
    with pytest.raises(WeatherfixError, match=f"not of the {size[0]}×{size[1]} pixels"):
        decoded(bytes(data))
