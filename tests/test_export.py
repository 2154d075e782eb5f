"""`export`, and the shipped files that it made."""

import json
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import photo, weathered
from hypothesis import given, settings
from hypothesis import strategies as st

from derain_cli import Restorer, WeatherfixError, psnr
from derain_cli.backends import choice
from derain_cli.backends.fast_layers import use_fast_layers
from derain_cli.backends.onnx_backend import OnnxBackend
from derain_cli.cli import run
from derain_cli.media.images import read_rgb
from derain_cli.models.description import describe_model
from derain_cli.models.registry import DEFAULT_MODELS, REGISTRY
from derain_cli.networks.weights import Model, load_model
from derain_cli.restore.pipeline import Pipeline


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    assert run(["export", "--model", "rgan", str(folder / "float32.onnx")]) == 0
    assert run(["export", "--model", "rgan", str(folder / "int8.onnx"), "--int8"]) == 0
    return folder


@pytest.fixture(scope="module")
def graphs(exports):
    """Each in bare ONNX Runtime, with the pipeline that it has to match. Neither asks the detector."""
    return [
        (onnxruntime.InferenceSession(path), Pipeline(choice.open_backend("rgan", "cpu", precision)))
        for path, precision in ((exports / "float32.onnx", "float32"), (REGISTRY["rgan"].shipped_export, "auto"))
    ]


@given(st.integers(1, 2), st.integers(1, 90), st.integers(1, 90))
def test_a_graph_takes_any_size_and_agrees_with_restore(graphs, count, height, width):
    pictures = np.stack([weathered(photo(height, width, n), "rain", n) for n in range(count)]) / np.float32(255)
    for session, pipeline in graphs:
        (restored,) = session.run(None, {"picture": pictures.transpose(0, 3, 1, 2)})
        assert 0 <= restored.min() <= restored.max() <= 1
        for output, picture in zip(restored.transpose(0, 2, 3, 1), pictures, strict=True):
            assert psnr(output, pipeline.pictures([picture])[0], "rgb") >= 50


def test_an_export_takes_its_guide_as_the_weights_do(exports):
    rgb = weathered(photo(301, 403), "rain")
    exported, exact = Restorer(model=exports / "float32.onnx"), Restorer("rain", precision="float32")
    assert psnr(exported(rgb), exact(rgb)) > 55


@settings(max_examples=6)
@given(st.sampled_from(list(DEFAULT_MODELS.values())), st.integers(1, 5), st.integers(1, 5))
def test_the_fast_layers_compute_what_the_plain_ones_do(name, rows, columns):
    torch.manual_seed(0)
    network = Model(name, REGISTRY[name].sizes["small"], "snow").network
    inputs = torch.rand(2, 3, 8 * rows, 8 * columns), torch.rand(2, 5, 2 * rows, 2 * columns)
    expected = network(*inputs)
    use_fast_layers(network)
    torch.testing.assert_close(network(*inputs), expected)


def test_a_fresh_int8_export_gains_as_much_as_its_weights(exports):
    clean = photo(200, 300)
    falls = [weathered(clean, "rain", seed) for seed in range(1, 7)]
    exact, quick = (
        np.mean([psnr(restored, clean) for restored in Restorer(model=exports / name).frames(falls)])
        for name in ("float32.onnx", "int8.onnx")
    )
    assert quick > exact - 0.15 > np.mean([psnr(rgb, clean) for rgb in falls]) + 2


def test_an_export_serves_as_a_model(cli, photos, exports):
    model = exports / "int8.onnx"
    cli("restore photos/0.png out.png --model", model).assert_ok()
    assert np.array_equal(read_rgb(Path("out.png")), Restorer(model=model)(read_rgb(photos / "0.png")))
    assert len(cli("eval photos --targets photos --json --model", model).assert_ok().out.splitlines()) == 6
    cli("restore photos/0.png a.png --kind snow --model", model).assert_refused(2, "removes rain")
    cli("restore photos/0.png a.png --precision float32 --model", model).assert_refused(2, "is in int8")
    cli("restore photos/0.png a.png --device cuda --model", model).assert_refused(2, "runs on the CPU")
    cli("train rgan --clean photos --init", model).assert_refused(2, "is an export")


def test_an_export_holds_none_of_the_users_paths(exports):
    for path in (*exports.iterdir(), *(entry.shipped_export for entry in REGISTRY.values())):
        assert b"derain_cli" not in path.read_bytes()


@given(st.floats(0, 1, exclude_max=True))
def test_a_damaged_export_is_refused(tmp_path_factory, place):
    data = bytearray(REGISTRY["rcdnet"].shipped_export.read_bytes())
    data[int(place * len(data))] ^= 4
    path = tmp_path_factory.mktemp("damaged") / "a.onnx"
    path.write_bytes(data)
    with pytest.raises(WeatherfixError, match=r"a\.onnx.*damaged"):
        Restorer(model=path)


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("--model sgan out.bin", 2, ".onnx"),
        ("--model sgan out.onnx --clean photos", 2, "--int8"),
        ("--model sgan mine.onnx", 1, "already exists"),
        ("--model mine.onnx new/../mine.onnx --overwrite", 2, "is an input"),
        ("--model rcdnet out.onnx --int8", 2, "drop --int8"),
        ("--model nothing out.onnx", 1, "no such weights"),
    ],
)
def test_refusals_change_nothing(cli, photos, line, status, cause):
    Path("mine.onnx").write_text("mine")
    cli(f"export {line}").assert_refused(status, cause)
    assert (sorted(map(str, Path().iterdir())), Path("mine.onnx").read_text()) == (["mine.onnx", "photos"], "mine")


@pytest.mark.parametrize("name", REGISTRY)
def test_shipped_exports_are_in_step_with_their_weights(name):
    backend = OnnxBackend(REGISTRY[name].shipped_export)
    assert backend.source_checksum == load_model(name).checksum, "run weights/export.sh"
    assert backend.spec == describe_model(name).spec


@pytest.mark.parametrize("name", DEFAULT_MODELS.values())
def test_int8_harms_clean_photos_no_more_than_float32(name):
    exact, quick = (
        np.mean([min(60, cv2.PSNR(restorer(rgb), rgb)) for rgb in (photo(300, 400, n) for n in range(3))])
        for restorer in (Restorer(model=name, precision="float32"), Restorer(model=name))
    )
    assert quick >= exact


def test_a_gpu_that_torch_cannot_run_is_passed_over_with_a_note(cli, photos, monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(choice, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    finished = cli("restore --kind snow photos/0.png out.png --json").assert_ok()
    assert json.loads(finished.out)["status"] == "done"
    assert "note: using the CPU" in finished.err and "no kernel image" in finished.err
    cli("restore --kind snow photos/0.png a.png --device cuda").assert_refused(1, "no kernel image")
