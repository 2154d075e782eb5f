"""The shipped detector, on scenes that it was not trained on."""

import numpy as np
import pytest
from helpers import photo, weathered
from hypothesis import example, given, settings
from hypothesis import strategies as st

from derain_cli import Restorer
from derain_cli.media.pixels import resize
from derain_cli.models.registry import REGISTRY

ENTRY = REGISTRY["detector"]


@pytest.fixture(scope="module")
def detect():
    return Restorer().detect


def test_its_files_are_small():
    assert max(path.stat().st_size for path in (ENTRY.shipped_weights, ENTRY.shipped_export)) < 8_000_000


def test_clean_photos_are_judged_to_have_no_weather(detect):
    assert {detect(photo(400, 600, which)).kind for which in range(3)} == {"none"}


@pytest.mark.parametrize("kind", ["snow", "rain"])
def test_most_drawn_weather_is_named(detect, kind):
    """Some falls are too faint to see, and some blurred flakes are streaks."""
    found = [detect(weathered(photo(400, 600, seed), kind, seed)).kind for seed in range(16)]
    assert found.count(kind) >= 11


def test_both_backends_and_every_depth_give_one_verdict(detect):
    with_torch = Restorer(model=ENTRY.shipped_weights, device="cpu").detect
    for rgb in (photo(300, 400), weathered(photo(300, 400))):
        expected = pytest.approx(detect(rgb).chances, abs=0.02)
        assert with_torch(rgb).chances == expected
        assert detect(rgb.astype(np.uint16) * 257).chances == expected
        assert detect(rgb / np.float32(255)).chances == expected


@settings(max_examples=15)
@given(st.integers(1, 900), st.integers(1, 900))
@example(1, 1)
@example(1, 600_000)
@example(600_000, 2)
def test_any_size_gets_a_verdict(detect, height, width):
    chances = detect(resize(photo(50, 50), height, width)).chances
    assert min(chances) >= 0 and sum(chances) == pytest.approx(1)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_has_no_weather(detect, level):
    assert detect(np.full((300, 400, 3), level, np.uint8)).kind == "none"
