"""Photo models that are told about the whole scene."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch
from helpers import photo, weathered
from hypothesis import given, settings
from hypothesis import strategies as st

from derain_cli import Restorer, Verdict, load_module, psnr
from derain_cli.backends.choice import open_backend
from derain_cli.media.pixels import to_float, to_uint8
from derain_cli.models.registry import DEFAULT_MODELS
from derain_cli.restore.pipeline import Pipeline
from derain_cli.weather import specks

SURE, DOUBTFUL = Verdict((0.02, 0.49, 0.49)), Verdict((0.8, 0.1, 0.1))


@pytest.fixture(scope="module")
def backends():
    return {kind: open_backend(name, "cpu", "auto") for kind, name in DEFAULT_MODELS.items()}


@settings(max_examples=6)
@given(st.sampled_from(list(DEFAULT_MODELS)), st.integers(257, 420), st.integers(257, 420))
def test_tiles_meet_without_seams(backends, kind, height, width):
    rgb = weathered(photo(height, width), kind)
    whole, tiled = (Pipeline(backends[kind], side).pictures([rgb], [SURE])[0] for side in (None, 128))
    assert cv2.PSNR(whole, tiled) > 50


@pytest.mark.parametrize("kind", DEFAULT_MODELS)
@pytest.mark.parametrize("rows", [(252, 253), (800, 801)])
def test_one_more_row_changes_little(backends, kind, rows):
    """The first coarse pass begins at 253 rows."""
    clean = photo(rows[1], 1000)
    rgb, pipeline = weathered(clean, kind, seed=2), Pipeline(backends[kind])
    scores = [psnr(pipeline.pictures([rgb[:count]], [SURE])[0], clean[:count]) for count in rows]
    assert all(abs(after - before) < 0.5 for before, after in pairwise(scores))


@pytest.mark.parametrize("kind", DEFAULT_MODELS)
def test_naming_the_weather_works_where_the_detector_doubts_it(backends, kind):
    clean, pipeline = photo(200, 300), Pipeline(backends[kind])
    falls = [weathered(clean, kind, seed) for seed in range(1, 7)]

    def gain(verdict):
        restored = pipeline.pictures(falls, [verdict] * len(falls))
        return np.mean(
            [psnr(after, clean) - psnr(before, clean) for before, after in zip(falls, restored, strict=True)]
        )

    assert DOUBTFUL.kind == "none"
    assert gain(DOUBTFUL) > 0.85 * gain(SURE) > 2


@pytest.mark.parametrize("kind", DEFAULT_MODELS)
def test_wide_soft_flakes_in_a_large_picture_leave_no_dark_blots(backends, kind):
    flakes = np.zeros((1100, 1400), np.float32)
    for index, radius in enumerate((15, 30, 50, 80)):
        cv2.circle(flakes, (200 + 320 * index, 550), radius, 30, -1)
    rgb = np.uint8(np.dstack([cv2.GaussianBlur(flakes, (0, 0), 8) + 60] * 3))
    (restored,) = Pipeline(backends[kind]).pictures([rgb], [SURE])
    assert cv2.blur(restored.mean(axis=2), (15, 15)).min() > 55


@pytest.mark.parametrize("kind", ["auto", *DEFAULT_MODELS])
@pytest.mark.parametrize("draw", [specks.stars, specks.star_trails, specks.sparks, specks.awns])
def test_what_only_looks_like_weather_stays(kind, draw):
    restorer = Restorer(kind)
    scenes = [to_uint8(draw(to_float(photo(240, 360, seed)), np.random.default_rng(seed))) for seed in range(3)]
    assert min(psnr(restorer(rgb), rgb) for rgb in scenes) > 42


def test_the_torch_module_makes_its_own_coarse_pass(backends):
    rgb = to_float(weathered(photo(300, 400)))
    with torch.inference_mode():
        (planes,) = load_module("sgan")(torch.from_numpy(rgb).permute(2, 0, 1)[None]).clamp(0, 1)
    (restored,) = Pipeline(open_backend("sgan", "cpu", "float32")).pictures([rgb])
    assert psnr(planes.permute(1, 2, 0).numpy(), restored, "rgb") > 55
