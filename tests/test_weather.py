import cv2
import numpy as np
import pytest
from helpers import photo
from hypothesis import given, settings
from hypothesis import strategies as st

from derain_cli.weather import lookalikes, specks
from derain_cli.weather.camera import photograph
from derain_cli.weather.compose import composite, draw_weather, lift_opacity, transplant
from derain_cli.weather.scene import STRUCTURES, collage, vary_scene
from derain_cli.weather.shares import Shares
from derain_cli.weather.snow import snow_planes

SEEDS = st.integers(0, 2**32)
LOOKALIKES = [*STRUCTURES, lookalikes.laden_twigs, lookalikes.add_lamps, lookalikes.write_on]


@settings(max_examples=150)
@given(SEEDS, st.sampled_from([32, 48, 128]))
def test_varied_scenes_are_valid_pictures(seed, side):
    scene = vary_scene(photo(side, side, seed) / np.float32(255), np.random.default_rng(seed))
    assert (scene.shape, scene.dtype) == ((side, side, 3), np.float32)
    assert 0 <= scene.min() <= scene.max() <= 1


@pytest.mark.parametrize("add", LOOKALIKES)
@given(SEEDS, st.sampled_from([16, 48, 192]))
def test_every_lookalike_gives_a_valid_picture(add, seed, side):
    rng = np.random.default_rng(seed)
    scene = add(collage(*(photo(side, side, which) / np.float32(255) for which in (0, 1)), rng), rng)
    assert (scene.shape, scene.dtype) == ((side, side, 3), np.float32)
    assert 0 <= scene.min() <= scene.max() <= 1 + 1e-6


@settings(max_examples=150)
@given(SEEDS)
def test_without_weather_input_and_target_stay_equal(seed):
    scene = photo(40, 40, seed) / np.float32(255)
    picture, target = photograph([scene, scene.copy()], np.random.default_rng(seed))
    assert (picture.dtype, picture.shape) == (np.uint8, scene.shape)
    assert np.array_equal(picture, target)


@pytest.mark.parametrize("kind", ["snow", "rain"])
def test_weather_brightens_a_dark_scene_and_its_target_keeps_no_marks(kind):
    scene, marks = np.full((96, 96, 3), 0.1, np.float32), []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        picture, target = composite(scene, draw_weather(kind, 96, 96, rng), kind, rng)
        assert np.abs(np.diff(target, axis=1)).max() < 0.02
        marks.append((picture - target).max())
    assert np.median(marks) > 0.15


def drawn(draw, scene, count=12):
    return [draw(scene.copy(), np.random.default_rng(seed)) for seed in range(count)]


@pytest.mark.parametrize("add", LOOKALIKES)
def test_every_lookalike_leaves_marks_that_depend_on_the_seed(add):
    scene = photo(128, 128) / np.float32(255)
    first, *others = drawn(add, scene)
    assert np.median([np.abs(other - scene).max() for other in others]) > 0.1
    assert np.median([np.abs(other - first).max() for other in others]) > 0.1


@pytest.mark.parametrize("draw", dict.fromkeys(specks.DECEIVERS))
@given(SEEDS, st.integers(1, 150), st.integers(1, 150))
def test_scenes_of_specks_are_valid_at_any_size_and_repeat_with_their_seed(draw, seed, height, width):
    scene = photo(height, width, seed) / np.float32(255)
    first, second = (draw(scene, np.random.default_rng(seed)) for _ in range(2))
    assert (first.shape, first.dtype) == (scene.shape, np.float32)
    assert 0 <= first.min() <= first.max() <= 1 + 1e-6
    assert np.array_equal(first, second) and np.array_equal(scene, photo(height, width, seed) / np.float32(255))


@pytest.mark.parametrize("draw", dict.fromkeys(specks.DECEIVERS))
def test_scenes_of_specks_have_small_bright_marks(draw):
    scenes = drawn(draw, np.full((128, 128, 3), 0.2, np.float32))
    marks = [cv2.morphologyEx(scene, cv2.MORPH_TOPHAT, np.ones((11, 11))).max() for scene in scenes]
    assert np.median(marks) > 0.2 and len({scene.tobytes() for scene in scenes}) > len(scenes) // 2


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_snow_blows_sideways_as_often_as_its_share_says(share):
    winds = [snow_planes(np.random.default_rng(seed), Shares(sideways_snow=share))[0].angle for seed in range(400)]
    level = np.abs(np.array(winds) - np.pi / 2) < (np.pi / 2 - 0.7) / 2  # half of the sideways winds
    assert level.mean() == pytest.approx(share / 2, abs=0.07)


def test_scenes_range_from_dark_to_hazy_and_from_grey_to_vivid():
    scene = photo(64, 64) / np.float32(255)
    varied = np.array(drawn(vary_scene, scene, 80))
    for measure in (np.mean, lambda rgb: np.ptp(rgb, axis=2).mean()):
        ratios = np.array([measure(rgb) for rgb in varied]) / measure(scene)
        assert ratios.min() < 0.6 and ratios.max() > 1.2


def test_a_collage_shows_parts_of_both_scenes():
    behind = np.full((192, 192, 3), 0.45, np.float32)
    shares = [np.mean(rgb > 0.5) for rgb in drawn(lambda rgb, rng: collage(rgb, rgb + 0.1, rng), behind)]
    assert 0.2 < np.median(shares) < 0.8


def test_the_camera_mostly_alters_a_picture_but_keeps_its_scene():
    rgb = photo(64, 64)
    taken = drawn(lambda scene, rng: photograph([scene], rng)[0], rgb / np.float32(255), 40)
    assert np.mean([not np.array_equal(picture, rgb) for picture in taken]) > 0.6
    assert min(np.corrcoef(picture[..., 1].ravel(), rgb[..., 1].ravel())[0, 1] for picture in taken) > 0.7


def test_a_transplant_carries_the_flakes_and_nothing_of_their_scene():
    behind, other = (photo(64, 64, seed) / np.float32(510) for seed in (0, 1))
    seen = behind.copy()
    seen[20:26, 20:26] = 0.9
    change = transplant(seen, behind, other, 1) - other
    assert change[20:26, 20:26].min() > 0.2
    assert np.count_nonzero(change.any(axis=2)) == 36


def test_lifting_takes_flakes_and_leaves_noise():
    target = photo(64, 64) / np.float32(510)
    seen = target + np.random.default_rng(0).normal(0, 2 / 255, target.shape).astype(np.float32)
    seen[20:26, 20:26] = (seen[20:26, 20:26] + 1) / 2
    opacity = lift_opacity(seen, target)
    assert opacity[21:25, 21:25].min() > 0.45
    assert opacity[35:].max() < 0.01
