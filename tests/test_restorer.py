import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import PHOTO_MODELS, photo, weathered
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from derain_cli import Restorer, WeatherfixError, load_module, psnr, restore_files
from derain_cli.backends.choice import open_backend
from derain_cli.evaluation.evaluate import evaluate
from derain_cli.evaluation.scoring import Protocol
from derain_cli.media.images import read_rgb
from derain_cli.media.pixels import peak_of
from derain_cli.models.registry import REGISTRY
from derain_cli.restore.pipeline import Pipeline
from derain_cli.restore.tiling import spans

EXAMPLES = Path(__file__).parents[1] / "examples"
FALLS = Path(__file__).with_name("falls")  # kept as files, since what a seed draws changes with the synthesis


@pytest.fixture(scope="module")
def snow():
    return Restorer(kind="snow")


@given(st.integers(1, 5000), st.integers(16, 700), st.integers(0, 100), st.sampled_from([1, 8, 16]))
def test_spans_cover_every_pixel_once(length, tile, halo, multiple):
    pixels = np.arange(length)
    tiles = spans(length, tile, halo, multiple)
    assert np.array_equal(np.concatenate([pixels[span.read][span.keep] for span in tiles]), pixels)
    assert np.array_equal(np.concatenate([pixels[span.write] for span in tiles]), pixels)
    assert all(span.read.start % multiple == 0 for span in tiles)


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from(["uint8", "uint16", "float32", "float64"]))
def test_any_array_comes_back_in_kind(snow, height, width, dtype):
    rgb = (photo(height, width) / 255 * peak_of(dtype)).astype(dtype)[:, ::-1]
    rgb.flags.writeable = False
    restored = snow(rgb)
    assert (restored.shape, restored.dtype) == (rgb.shape, rgb.dtype)
    assert np.abs(restored / peak_of(dtype) - rgb / peak_of(dtype)).mean() < 0.1


@pytest.mark.parametrize(
    "bad", [np.zeros((4, 4)), np.zeros((0, 4, 3)), np.zeros((4, 4, 3), int), np.ones((4, 4, 3)) * 9]
)
def test_wrong_arrays_are_refused(snow, bad):
    with pytest.raises(ValueError, match=r"expected|0\.\.1"):
        snow(bad)


@pytest.mark.parametrize("name", PHOTO_MODELS)
def test_shipped_models_remove_weather_and_tile_invisibly(name):
    clean, restorer = photo(400, 600), Restorer(model=name, tile=1000)
    falls = [weathered(clean, REGISTRY[name].kind, seed) for seed in range(1, 7)]
    outputs = [restorer(rgb) for rgb in falls]
    gains = [cv2.PSNR(output, clean) - cv2.PSNR(rgb, clean) for rgb, output in zip(falls, outputs, strict=True)]
    assert np.mean(gains) > 2
    assert gains[0] > 2 or name == "rcdnet"  # the model card lists its weakness
    rgb = read_rgb(FALLS / f"{REGISTRY[name].kind}.webp")
    whole = restorer(rgb)
    assert cv2.PSNR(whole, Restorer(model=name, tile=128)(rgb)) >= 50
    assert cv2.PSNR(whole, Restorer(model=name, precision="float32")(rgb)) >= 50


def test_a_16_bit_gradient_gets_no_bands(snow):
    ramp = np.broadcast_to(np.linspace(30000, 34000, 512).astype(np.uint16)[None, :, None], (128, 512, 3))
    steps = np.diff(snow(ramp)[32:-32, 32:-32].astype(int), axis=1)
    assert np.abs(steps).max() < 128  # half a step of 8 bits


def test_strength_scales_the_change(snow):
    rgb = weathered(photo(64, 64))
    assert np.array_equal(Restorer("snow", strength=0)(rgb), rgb)
    np.testing.assert_allclose(Restorer("snow", strength=0.5)(rgb), (snow(rgb) / 2 + rgb / 2), atol=0.5)


@pytest.mark.parametrize("bad", ["photo.jpg", Path("photo.jpg"), None, [np.zeros((4, 4, 3))]])
def test_a_wrong_type_is_named(snow, bad):
    with pytest.raises(TypeError, match=f"got {type(bad).__name__};"):
        snow(bad)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "CMYK", "P"])
def test_a_pil_image_comes_back_as_one(snow, mode):
    image = Image.fromarray(weathered(photo(60, 80))).convert(mode)
    if mode == "RGBA":
        image.putalpha(77)
    restored = snow(image)
    assert (restored.mode, restored.size) == (mode.replace("P", "RGB"), image.size)
    before, after = (np.asarray(picture.convert("RGB")) for picture in (image, restored))
    assert cv2.PSNR(after, snow(before)) > 45 > cv2.PSNR(before, snow(before))
    assert mode != "RGBA" or restored.getchannel("A").getextrema() == (77, 77)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32])
def test_tensors_and_their_batches_come_back_as_such(snow, dtype):
    rgb, peak = weathered(photo(60, 80)), 255 if dtype == torch.uint8 else 1
    tensor = (torch.from_numpy(rgb).permute(2, 0, 1) / (255 / peak)).to(dtype)
    restored = snow(tensor)
    assert restored.dtype == dtype
    assert psnr(restored.permute(1, 2, 0).float().numpy() / peak, snow(rgb)) > 48
    assert torch.equal(snow(torch.stack([tensor, tensor])), torch.stack([restored, restored]))
    with pytest.raises(ValueError, match=r"\(3, height, width\)"):
        snow(tensor.permute(1, 2, 0))


def test_frames_may_come_from_any_iterable(snow):
    rgb = weathered(photo(40, 40))
    assert np.array_equal(snow.frames(rgb for _ in range(2)), [snow(rgb)] * 2)


def test_a_module_takes_any_size_and_can_be_trained():
    module, rgb = load_module("rgan"), weathered(photo(37, 53), "rain") / np.float32(255)
    output = module(torch.from_numpy(rgb).permute(2, 0, 1)[None])
    output.sum().backward()
    assert all(weight.grad is not None for weight in module.parameters())
    (expected,) = Pipeline(open_backend("rgan", "cpu", "float32")).pictures([rgb])  # at even odds, as the module is
    np.testing.assert_allclose(output.detach()[0].permute(1, 2, 0).clamp(0, 1), expected, atol=1e-4)


def test_the_file_call_has_the_commands_guarantees(photos):
    (photos / "bad.jpg").write_text("not a picture")
    outcomes = restore_files(photos, photos.parent / "out", kind="snow", format="webp")
    assert [outcome.status for outcome in outcomes] == ["done", "done", "done", "failed"]
    with pytest.raises(WeatherfixError, match="already exists"):
        restore_files(photos, photos.parent / "out", kind="snow", format="webp")
    with pytest.raises(WeatherfixError, match="is an input"):
        restore_files([photos / "0.png"], photos / "new/../0.png", kind="snow", overwrite=True)


@pytest.mark.parametrize("kind", ["snow", "rain"])
def test_the_examples_are_restored(cli, kind):
    cli(f"restore --kind {kind} --compare both.png", EXAMPLES / f"{kind}.jpg", "out.png").assert_ok()
    before, after, both = (read_rgb(Path(path)) for path in (EXAMPLES / f"{kind}.jpg", "out.png", "both.png"))
    assert cv2.PSNR(before, after) < 35
    assert np.array_equal(both[:, : before.shape[1]], before)
    assert np.array_equal(both[:, -before.shape[1] :], after)


def test_explain_shows_every_stage(cli, photos):
    cli("restore --kind rain photos/0.png out.png --explain why").assert_refused(2, "rcdnet")
    cli("restore --model rcdnet photos/0.png out.png --explain why").assert_ok()
    stages = range(1, REGISTRY["rcdnet"].sizes["small"]["stages"] + 1)
    expected = {f"stage-{stage:02d}-{layer}" for stage in stages for layer in ("background", "rain")}
    expected |= {"stage-00-background", "final-background", "rain-maps", "kernels"}
    assert {path.stem for path in Path("why").iterdir()} == expected
    assert cv2.PSNR(read_rgb(Path("why/final-background.png")), read_rgb(Path("out.png"))) > 48


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("[run(line.split()) for line in ('--help', '--version', 'restore --help', 'models', 'restore a b')]", "torch"),
        ("import derain_cli.training.loop", "av"),
        ("import derain_cli.training.sequences", "av"),
        ("from derain_cli.models.description import describe_model as d; assert d('rgan').spec.halo == 64", "torch"),
        *(
            (
                f"assert not run(['restore', '--kind', 'snow', {str(EXAMPLES / name)!r}, {name!r}, '--device', 'cpu'])",
                "torch",
            )
            for name in ("snow.jpg", "snow.mp4")
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, absent, tmp_path):
    program = f"import sys; from derain_cli.cli import run; {code}; sys.exit({absent!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("model", "folder", "least"),
    [
        ("sgan", "snow/test/real", 2.5),
        ("rgan", "rain/test/real", 1),
        ("rgan", "rain/test/Rain100L", 35 - 26.9),
        ("rcdnet", "rain/test/Rain100L", 33 - 26.9),
    ],
)
def test_shipped_models_gain_on_public_sets(data, model, folder, least):
    scores = [row.scores["psnr"] for row in evaluate(data / folder, [model]).rows]
    assert np.mean(scores[1::2]) - np.mean(scores[::2]) >= least


@pytest.mark.parametrize("model", PHOTO_MODELS)
def test_shipped_models_leave_clean_photos_alone(data, model):
    kodak = data / "clean/test/kodak"
    rows = evaluate(kodak, [model], targets=kodak, protocol=Protocol(psnr_cap=60)).rows
    assert np.mean([row.scores["psnr"] for row in rows[1::2]]) >= 48
