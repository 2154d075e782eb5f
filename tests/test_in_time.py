"""Restoring frames from the frames around them."""

import itertools
import weakref
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import photo, write_clip
from hypothesis import given
from hypothesis import strategies as st

from derain_cli import Restorer, psnr
from derain_cli.media.clips import open_clip
from derain_cli.media.images import write_rgb
from derain_cli.media.pixels import peak_of, to_uint8
from derain_cli.models.description import describe_model
from derain_cli.motion.candidates import FRAMES_AFTER, FRAMES_BEFORE, GROUP
from derain_cli.motion.planes import changed_like, from_blocks, mirrored_channels, to_blocks, to_planes
from derain_cli.networks.weights import load_model
from derain_cli.restore.pipeline import pictures_at_once
from derain_cli.training import sequences, validation
from derain_cli.weather.particles import Plane, draw_planes

HEIGHT, WIDTH = 192, 256
PLANES = {
    "snow": [Plane(0.02, 0.9, 1.3, 2, 0.2, 0.2, 0.6, 0.2), Plane(0.02, 0.7, 3, 4, 0.2, 0.2, 1.6, 0.1)],
    "rain": [Plane(0.05, 0.6, 0.6, 25, 0.15, 0.03, 0.5)],
}


@pytest.fixture(scope="module")
def snow():
    return Restorer(kind="snow")


def pan(count, speed=2, which=0):
    scene = np.hstack([photo(HEIGHT + 60, 400, which + n) for n in range(1 + count * speed // 140)])
    return [scene[30 : 30 + HEIGHT, time * speed : time * speed + WIDTH].copy() for time in range(count)]


def in_weather(scenes, kind="snow", seed=0):
    """Each plane falls at its own pace."""
    rng = np.random.default_rng(seed)
    sheets = [draw_planes([plane], 4 * HEIGHT, WIDTH, rng) for plane in PLANES[kind]]
    pace, frames = 7 if kind == "snow" else 113, []
    for time, scene in enumerate(scenes):
        clear = np.prod([1 - np.roll(sheet, time * pace * n, 0)[:HEIGHT] for n, sheet in enumerate(sheets, 1)], axis=0)
        frames.append((240 + (scene - 240.0) * clear[..., None]).round().astype(np.uint8))
    return frames


def scores(frames, scenes):
    return np.array([min(60, psnr(frame, scene)) for frame, scene in zip(frames, scenes, strict=True)])


@pytest.mark.parametrize("kind", ["snow", "rain"])
@pytest.mark.parametrize("speed", [0, 4])
def test_every_frame_beats_the_photo_model_and_flickers_less(kind, speed):
    restorer, scenes = Restorer(kind), pan(14, speed)
    frames = in_weather(scenes, kind)
    together, alone = list(restorer.stream(frames)), restorer.frames(frames)
    assert (scores(together, scenes) > scores(alone, scenes)).all()
    flicker = [np.abs(np.diff(np.subtract(clip, scenes, dtype=float), axis=0)).mean() for clip in (together, alone)]
    assert flicker[0] < flicker[1]


def bird(frame, time):
    cv2.ellipse(frame, (30 + 9 * time, 50 + 2 * time), (7, 4), 0, 0, 360, (25, 22, 20), -1)


def ball(frame, time):
    cv2.circle(frame, (225 - 9 * time, 150 - 3 * time), 8, (235, 232, 215), -1, cv2.LINE_AA)


def clock(frame, time):
    cv2.putText(frame, f"12:07.{time * 4:02d}", (60, 120), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)


@pytest.mark.parametrize("paint", [bird, ball, clock])
@pytest.mark.parametrize("speed", [0, 3])
def test_what_moves_but_is_not_weather_survives_in_every_frame(snow, paint, speed):
    empty = [cv2.addWeighted(scene, 0.4, scene, 0, 75) for scene in pan(20, speed, which=1)]
    scenes = [scene.copy() for scene in empty]
    for time, scene in enumerate(scenes):
        paint(scene, time)
    frames = in_weather(scenes)
    for *pictures, behind in zip(scenes, frames, snow.stream(frames), empty, strict=True):
        mark, *others = (np.subtract(picture, behind, dtype=float) for picture in pictures)
        seen, kept = ((mark * other).sum() / (mark * mark).sum() for other in others)  # shares of its contrast
        assert kept > 0.85 * min(1, seen)  # a flake may hide a part


@pytest.mark.parametrize("which", range(3))
def test_a_clean_clip_is_left_alone(snow, which):
    scenes = pan(10, 3, which)
    assert scores(snow.stream(scenes), scenes).mean() > 55


@given(st.integers(1, 15), st.integers(1, 15))
def test_frames_never_mix_across_a_cut(snow, before, after):
    shots = [
        [frame[:64, :96] for frame in in_weather(pan(count, 1, which))] for which, count in ((0, before), (2, after))
    ]
    apart = [frame for shot in shots for frame in snow.stream(shot)]
    assert np.array_equal(list(snow.stream(itertools.chain(*shots))), apart)


@pytest.mark.parametrize(
    "scenes_and_repeats",
    [(pan(1), 1), (pan(1), 25), (pan(8), 3), (pan(8, speed=120), 1)],
    ids=["lone", "frozen", "repeated", "whip pan"],
)
def test_useless_neighbours_do_no_harm(snow, scenes_and_repeats):
    scenes, repeats = scenes_and_repeats
    frames, scenes = (np.repeat(clip, repeats, axis=0) for clip in (in_weather(scenes), scenes))
    assert (scores(snow.stream(frames), scenes) >= scores(snow.frames(frames), scenes) - 0.01).all()


def test_a_stream_stays_a_few_frames_behind_and_forgets_the_past(snow):
    frames, taken, seen = [frame[:48, :64] for frame in in_weather(pan(100, 1))], [], []

    def camera():
        buffer = np.empty_like(frames[0])  # used again for every frame
        for frame in frames:
            buffer[:] = frame
            taken.append(True)
            yield buffer

    expected = list(snow.stream(frames))
    for count, restored in enumerate(snow.stream(camera()), 1):
        assert len(taken) - count <= 15 + pictures_at_once()
        assert np.array_equal(restored, expected[count - 1])
        seen.append(weakref.ref(restored))
    assert sum(frame() is not None for frame in seen) < 10


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 8), st.sampled_from(["uint8", "uint16", "float64"]))
def test_any_clip_comes_back_in_kind(snow, height, width, count, dtype):
    frames = [(frame[:height, :width] * (peak_of(dtype) / 255)).astype(dtype) for frame in in_weather(pan(count))]
    restored = list(snow.stream(frames))
    assert [(rgb.shape, rgb.dtype) for rgb in restored] == [(rgb.shape, rgb.dtype) for rgb in frames]


def test_the_spec_states_how_far_the_pipeline_looks():
    spec = describe_model("temporal").spec
    assert (spec.frames_before, spec.frames_after) == (FRAMES_BEFORE + GROUP - 1, FRAMES_AFTER + GROUP - 1)


def test_rain_before_a_shaking_camera_goes(data):
    folder = data / "video/test/NTURain-a1"
    frames, scenes = (list(open_clip(folder / side).pictures()) for side in ("input", "target"))
    assert scores(Restorer("rain").stream(frames), scenes).mean() >= 37


def test_depths_backends_and_tiles_agree(snow):
    frames = in_weather(pan(8))
    expected = list(snow.stream(frames))
    deep = snow.stream(frame * np.uint16(257) for frame in frames)
    assert scores(map(to_uint8, deep), expected).min() > 58
    assert scores(Restorer("snow", tile=48).stream(frames), expected).min() > 48
    assert scores(Restorer("snow", precision="float32").stream(frames), expected).min() > 45


@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 1000))
def test_blocks_hold_a_picture_exactly(rows, columns, seed):
    rgb = np.random.default_rng(seed).integers(256, size=(2 * rows, 2 * columns, 3), dtype=np.uint8)
    planes = to_planes(rgb)
    blocks = to_blocks([planes, planes])
    assert np.array_equal(changed_like(rgb, planes, from_blocks(blocks[..., 6:])), rgb)
    assert np.array_equal(blocks[:, ::-1, mirrored_channels(12)], to_blocks([to_planes(rgb[:, ::-1].copy())] * 2))


def test_a_change_of_colour_is_carried_back():
    before, after = (np.full((4, 4, 3), colour, np.uint8) for colour in ((240, 240, 240), (180, 30, 60)))
    np.testing.assert_allclose(changed_like(before, to_planes(before), to_planes(after)), after.astype(int), atol=2)


def test_training_learns_from_photos_and_clips_resumes_exactly_and_exports(cli, photos, monkeypatch):
    monkeypatch.setattr(validation, "HELD_OUT_PATCHES", 8)
    monkeypatch.setattr(sequences.Sequences, "FIRST_STOCK", 8)
    for time, frame in enumerate(pan(10)):
        write_rgb(Path(f"clean/pan/{time}.png"), frame)
    write_clip("snowy.mkv", in_weather(pan(16, 0)))
    Path("recipe.toml").write_text(
        "frozen_norm_share = 0.5\n[data]\nreuse = 2\n[network]\nwidths = [16, 16]\ndepths = [0, 1]"
    )
    line = "train temporal --clean photos --clips clean --weather-clips snowy.mkv --patch 48 --recipe recipe.toml"
    cli(f"{line} --steps 8 --device cpu --out straight").assert_ok()
    cli(f"{line} --steps 4 --device cpu --out parts").assert_ok()
    cli("train temporal --resume --steps 8 --device cpu --out parts").assert_ok()
    checksums = [load_model(name).checksum for name in ("straight/last.safetensors", "parts/last.safetensors")]
    assert checksums[0] == checksums[1]

    cli("export --model straight/last.safetensors mine.onnx").assert_ok()
    frames = in_weather(pan(5))
    exact, exported = (
        list(Restorer(model=name, precision="float32").stream(frames))
        for name in ("straight/last.safetensors", "mine.onnx")
    )
    assert scores(exported, exact).min() > 55 > scores(frames, exact).max()
