"""White is restored, black keeps its exact pixels, and grey blends."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import ffmpeg, photo, snapshot, weathered, write_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from derain_cli import Restorer, WeatherfixError, restore_files
from derain_cli.backends.onnx_backend import OnnxBackend
from derain_cli.media.clips import open_clip
from derain_cli.media.images import write_rgb
from derain_cli.media.pixels import peak_of
from derain_cli.restore.mask import Mask

SNOW = "restore --kind snow"
DISC = cv2.circle(np.full((96, 128), 255, np.uint8), (45, 40), 30, 0, -1)  # black, and off centre
BLACK = DISC == 0
SNOWY = weathered(photo(96, 128))


def turned_by_tag(image, path, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image.rotate(90, expand=True).save(path, exif=exif, **options)


def layer(colour, alpha):
    return Image.fromarray(np.dstack([np.full_like(alpha, colour)] * 3 + [alpha]))


SAVERS = {
    "grey.png": lambda path: Image.fromarray(DISC).save(path),
    "one-bit.tif": lambda path: Image.fromarray(~BLACK).save(path),
    "deep.png": lambda path: Image.fromarray(DISC * np.uint16(257)).save(path),
    "palette.png": lambda path: Image.fromarray(DISC).convert("RGB").quantize(2).save(path),
    "white-paint.png": lambda path: layer(255, DISC).save(path),
    "black-paint.png": lambda path: layer(0, ~DISC).save(path),
    "turned.png": lambda path: turned_by_tag(Image.fromarray(DISC), path),
    "ringing.jpg": lambda path: Image.fromarray(DISC.clip(3, 252)).save(path, quality=70),
}


@pytest.fixture
def tiles(monkeypatch):
    """The weather of the model behind each tile that is run."""
    names, run = [], OnnxBackend._run
    monkeypatch.setattr(OnnxBackend, "_run", lambda self, *tile: names.append(self.spec.kind) or run(self, *tile))
    return names


@pytest.mark.parametrize("name", SAVERS)
def test_a_mask_means_the_same_however_it_was_saved(tmp_path, name):
    SAVERS[name](tmp_path / name)
    for source in (tmp_path / name, Image.open(tmp_path / name)):
        assert np.array_equal(Mask.of(source).levels, DISC)


def test_a_jpeg_keeps_its_greys(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (32, 1))
    Image.fromarray(ramp).save(tmp_path / "ramp.jpg")
    assert np.abs(Mask.of(tmp_path / "ramp.jpg").levels - ramp.astype(int))[:, 20:-20].max() <= 2


@pytest.mark.parametrize("array", [~BLACK, DISC / 255, DISC // 255 * np.int64(1), np.dstack([DISC] * 3)])
def test_arrays_are_masks(array):
    assert np.array_equal(Mask.of(array).levels, DISC)


@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 99))
def test_scaling_never_bleeds_into_black(size, scaled, seed):
    levels = np.random.default_rng(seed).choice(np.uint8([0, 255]), (size, 2 * size), p=[0.05, 0.95])
    fitted = Mask(levels).fitted(scaled, 2 * scaled)
    overlaps = np.eye(size).repeat(scaled, 0).reshape(scaled, size, size).sum(1)
    touched = overlaps @ (levels == 0) @ np.eye(2 * size).repeat(scaled, 0).reshape(2 * scaled, size, -1).sum(1).T > 0
    assert np.array_equal(fitted, ~touched * 255)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
def test_white_is_restored_black_is_kept_and_grey_blends(dtype):
    rgb = (SNOWY * (peak_of(dtype) / 255)).astype(dtype)
    levels = np.where(np.arange(128) < 100, DISC, 128).astype(np.uint8)
    whole, masked = (Restorer("snow", mask=mask)(rgb) for mask in (None, levels))
    assert masked.dtype == rgb.dtype and not np.array_equal(whole[BLACK], rgb[BLACK])
    assert np.array_equal(masked[BLACK], rgb[BLACK])
    expected = rgb + levels[..., None] / 255 * (whole.astype(float) - rgb)
    np.testing.assert_allclose(masked, expected, atol=0.501 if peak_of(dtype) > 1 else 1e-6)


@pytest.mark.parametrize("option", ["", "--sequence"])
def test_one_mask_serves_its_folder_and_a_misfit_fails_alone(cli, option):
    write_rgb(Path("in/1.png"), SNOWY)
    write_rgb(Path("in/2.png"), weathered(photo(128, 96)))
    turned_by_tag(Image.fromarray(SNOWY), "in/3.png")
    Image.fromarray(DISC.repeat(3, 0).repeat(3, 1)).save("in/mask.png")
    finished = cli(f"{SNOW} in out --mask in/mask.png --json {option}")
    assert [json.loads(row)["status"] for row in finished.out.splitlines()] == ["done", "failed", "done"]
    assert "in/2.png: the picture is 96×128, but the mask in/mask.png is 384×288" in finished.err
    for name in ("1", "3"):
        restored = np.asarray(ImageOps.exif_transpose(Image.open(f"out/{name}.png")))
        assert np.array_equal(restored, np.where(BLACK[..., None], SNOWY, Restorer("snow")(SNOWY)))


def test_the_mask_is_an_input(cli, photos):
    write_rgb(Path("mask.png"), np.full((64, 80, 3), 255, np.uint8))
    before = snapshot()
    cli(f"{SNOW} photos/0.png mask.png --mask mask.png --overwrite").assert_refused(2, "is an input")
    cli(f"{SNOW} photos out --mask absent.png").assert_refused(1, "absent.png", "--mask")
    with pytest.raises(WeatherfixError, match="is an input"):
        restore_files("photos/0.png", "mask.png", mask="mask.png", overwrite=True)
    assert snapshot() == before


@pytest.mark.parametrize(
    "encoding", ["-c:v ffv1 -pix_fmt bgr0", "-c:v ffv1 -pix_fmt yuv420p", "-qp 0 -pix_fmt yuv420p", "turned"]
)
def test_black_keeps_the_pixels_of_a_lossless_video(cli, encoding):
    write_clip("raw.mkv", [weathered(photo(96, 128), seed=seed) for seed in range(5)])
    Image.fromarray(DISC).save("mask.png")
    if encoding == "turned":
        ffmpeg("-i raw.mkv -vf transpose=1 -qp 0 -pix_fmt yuv420p sideways.mp4")
        ffmpeg("-display_rotation 90 -i sideways.mp4 -c copy", source := "in.mp4")
    else:
        ffmpeg(f"-i raw.mkv {encoding}", source := "in.mkv")
    output = source.replace("in", "out")
    cli(f"{SNOW} {source} {output} --mask mask.png").assert_ok()
    before, after = (np.stack(list(open_clip(Path(name)).pictures())) for name in (source, output))
    assert np.array_equal(after[:, BLACK], before[:, BLACK]) and not np.array_equal(after, before)


def test_a_video_with_wide_pixels_takes_a_mask_as_it_is_seen(cli):
    write_clip("raw.mkv", [SNOWY[:, :64]])
    ffmpeg("-i raw.mkv -vf setsar=2 -pix_fmt yuv420p in.mp4")
    Image.fromarray(DISC).save("seen.png")
    Image.fromarray(DISC[:, :96]).save("square.png")
    cli(f"{SNOW} in.mp4 out.mp4 --mask square.png").assert_refused(1, "in.mp4", "proportions")
    cli(f"{SNOW} in.mp4 out.mp4 --mask seen.png").assert_ok()


@pytest.mark.parametrize("method", ["frames", "stream"])
def test_black_tiles_are_not_run(tiles, method):
    frames = [np.tile(weathered(photo(48, 128), seed=seed), (1, 8, 1)) for seed in range(3)]
    mask = np.zeros((48, 1024), bool)
    mask[:, :101] = True
    whole = np.stack(list(getattr(Restorer("snow", tile=96), method)(frames)))
    all_tiles = len(tiles)
    masked = np.stack(list(getattr(Restorer("snow", tile=96, mask=mask), method)(frames)))
    assert len(tiles) - all_tiles <= all_tiles / 2
    assert np.array_equal(masked, np.where(mask[..., None], whole, frames))


@pytest.mark.parametrize("kind", ["auto", "snow"])
def test_a_black_mask_runs_no_network(cli, tiles, kind):
    write_rgb(Path("in/a.jpg"), SNOWY)
    write_clip("in/b.mkv", [SNOWY] * 2)
    Image.new("L", (4, 3)).save("mask.png")
    assert "all black" in cli(f"restore in out --kind {kind} --mask mask.png").assert_ok().err
    assert not tiles and sorted(snapshot("in").values()) == sorted(snapshot("out").values())
