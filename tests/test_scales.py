"""Weather of other sizes than the networks know."""

import cv2
import numpy as np
import pytest
from helpers import photo, weathered

from derain_cli import Restorer
from derain_cli.restore.coarse_to_fine import coarse_to_fine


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
    assert np.array_equal(coarse_to_fine(lambda pictures, wanted: np.copy(pictures), [rgb], 800_000)[0], rgb)


@pytest.mark.parametrize("seed", [2, 6])
def test_thin_streaks_go_from_a_large_picture_as_from_a_small_one(seed):
    rain, clean = Restorer(kind="rain"), photo(300, 400, seed)
    rgb = weathered(clean, "rain", seed)
    middle = rain(np.tile(rgb, (3, 3, 1)))[300:600, 400:800]
    assert cv2.PSNR(middle, clean) > cv2.PSNR(rain(rgb), clean) - 0.5
    assert cv2.PSNR(middle, clean) > cv2.PSNR(rgb, clean) + 1
