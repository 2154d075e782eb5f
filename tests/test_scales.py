"""Weather of other sizes than the networks know."""

import cv2
import numpy as np
import pytest
from helpers import photo, weathered
from hypothesis import given
from hypothesis import strategies as st

from derain_cli import Restorer
from derain_cli.media.pixels import peak_of, to_uint8
from derain_cli.restore.coarse_to_fine import coarse_to_fine
from derain_cli.restore.wide_streaks import remove_wide_streaks

DTYPES = ["uint8", "uint16", "float32", "float64"]


@pytest.fixture(scope="module")
def rain():
    return Restorer(kind="rain")


def in_depth(rgb, dtype):
    return (rgb * (peak_of(dtype) / 255)).astype(dtype)


def test_large_pictures_lose_large_flakes_at_any_depth():
    snow = Restorer(kind="snow")

    def enlarged(rgb):
        return cv2.resize(rgb, (1800, 1200), interpolation=cv2.INTER_CUBIC)

    clean, gains = enlarged(photo(200, 300)), []
    for seed in range(1, 7):  # the last is very faint
        rgb = enlarged(weathered(photo(200, 300), seed=seed))
        restored = snow(rgb)
        gains.append(cv2.PSNR(restored, clean) - cv2.PSNR(rgb, clean))
    assert np.mean(gains) > 2
    assert min(gains) > -0.5
    deep = snow(rgb.astype(np.uint16) * 257)
    assert cv2.PSNR(restored, (deep / 257).round().astype(np.uint8)) > 48


@pytest.mark.parametrize("shape", [(1301, 1202), (1, 1_600_000), (1_600_000, 1)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_coarse_passes_that_change_nothing_keep_every_pixel(shape, dtype):
    rgb = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(*shape, 3), dtype=dtype)
    assert np.array_equal(coarse_to_fine(np.copy, [rgb])[0], rgb)


@pytest.mark.parametrize("seed", [2, 6])
def test_coarse_passes_do_not_spoil_the_removal_of_thin_streaks(rain, seed):
    small = photo(300, 400, seed)
    clean, rgb = (np.tile(picture, (3, 3, 1)) for picture in (small, weathered(small, "rain", seed)))
    assert cv2.PSNR(rain(rgb), clean) > cv2.PSNR(rain.runner([rgb])[0], clean) - 0.5


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("scene", "column"), [(0, 150), (2, 450)])
def test_a_drop_close_to_the_lens_is_removed(rain, scene, column, dtype):
    clean = photo(400, 600, scene)
    y, x = np.ogrid[:400, :600]
    opacity = 0.5 * np.exp(-(((x - column) / 20) ** 2) - ((y - 200) / 120) ** 4)[..., None]
    rgb = (clean + opacity * (235.0 - clean)).round().astype(np.uint8)
    assert cv2.PSNR(to_uint8(rain(in_depth(rgb, dtype))), clean) > cv2.PSNR(rain.runner([rgb])[0], clean) + 3


@given(st.integers(256, 400), st.integers(256, 400), st.sampled_from(DTYPES), st.integers(0, 50))
def test_a_faint_or_narrow_change_is_no_wide_streak(height, width, dtype, column):
    def run(reduced):
        (dimmed,) = np.array(reduced) - np.float32(0.03)
        dimmed[:, column] -= 0.5
        dimmed[column : column + 5] -= 0.5
        return [dimmed]

    rgb = in_depth(photo(height, width), dtype)
    restored = rgb.copy()
    remove_wide_streaks(run, [restored])
    assert np.array_equal(restored, rgb)
