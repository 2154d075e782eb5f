import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import PHOTO_MODELS, photo
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from derain_cli import Restorer, WeatherfixError
from derain_cli.models.description import FORMAT_VERSION
from derain_cli.models.registry import DEFAULT_MODELS, REGISTRY
from derain_cli.networks.discriminator import PixelDiscriminator
from derain_cli.networks.weights import Model, load_model, save_model

RELEASED_WEIGHTS = Path(__file__).parent / "released/version-1/run/last.safetensors"


def parameters(module):
    return sum(weight.numel() for weight in module.parameters())


def test_paper_sizes_have_the_papers_parameter_counts():
    rgan, rcdnet = (Model(name, REGISTRY[name].sizes["paper"], "rain").network for name in ("rgan", "rcdnet"))
    assert parameters(rgan.first) == pytest.approx(32e6, rel=0.02)
    assert parameters(rgan.refiner) == pytest.approx(11.4e6, rel=0.01)
    assert parameters(rcdnet) == 2_975_186
    assert parameters(PixelDiscriminator()) == 9024


@pytest.mark.parametrize("name", PHOTO_MODELS)
def test_shipped_weights_are_trained_and_within_budget(name):
    model = load_model(name)
    with FlopCounterMode(display=False) as counter:
        model.network(torch.rand(1, 3, 32, 32), *[torch.rand(1, 5, 8, 8)] * model.spec.guided)
    # Coarse passes add under a half, and halos under a third.
    assert counter.get_total_flops() / 2 / 32**2 * (1.7 if name in DEFAULT_MODELS.values() else 1) <= 80_000
    assert REGISTRY[name].shipped_weights.stat().st_size <= 12e6
    assert model.training["step"] > model.training["adversarial_steps"] >= (name != "rcdnet")


def test_a_weights_file_holds_all_that_is_needed(tmp_path):
    model = Model("sgan", {"widths": [8, 16], "depths": [1, 0], "inception_blocks": 1}, "rain", {"step": 3})
    save_model(model, tmp_path / "w.safetensors")
    loaded = load_model(tmp_path / "w.safetensors")
    picture = torch.rand(1, 3, 8, 8)
    assert (loaded.kind, loaded.training) == ("rain", {"step": 3})
    assert torch.equal(loaded.network(picture), model.network(picture))


def test_bad_weights_files_are_named(tmp_path):
    path = tmp_path / "w.safetensors"
    for content, cause in [
        (b"", "damaged"),
        (REGISTRY["sgan"].shipped_weights.read_bytes()[:-100], "damaged"),
        (safetensors.torch.save({"x": torch.ones(1)}), "not a weights file"),
        (
            safetensors.torch.save({"x": torch.ones(1)}, {"weatherfix": json.dumps({"version": FORMAT_VERSION + 1})}),
            "newer",
        ),
    ]:
        path.write_bytes(content)
        with pytest.raises(WeatherfixError, match=f"w.safetensors.*{cause}"):
            load_model(path)


@given(st.integers(1, 4000), st.integers(0, 7))
def test_any_damaged_bit_of_a_tensor_is_found(tmp_path_factory, place, bit):
    path = tmp_path_factory.mktemp("weights") / "w.safetensors"
    save_model(Model("sgan", {"widths": [8, 16], "depths": [1, 0], "inception_blocks": 1}, "snow"), path)
    data = bytearray(path.read_bytes())
    data[-place] ^= 1 << bit
    path.write_bytes(data)
    with pytest.raises(WeatherfixError, match="checksum"):
        load_model(path)


def test_weights_that_overflow_write_no_photo(cli, photos):
    model = load_model("sgan")
    for layer in model.network.downs:
        layer.weight.data *= 1e20
    save_model(model, Path("huge.safetensors"))
    cli("restore --model huge.safetensors photos/0.png out.png").assert_refused(1, "not finite")
    assert not Path("out.png").exists()


def test_only_our_own_weights_get_coarse_passes(tmp_path):
    torch.save(authors_state(), tmp_path / "model_best.pt")
    theirs, ours = (Restorer(model=model).spec for model in (tmp_path / "model_best.pt", RELEASED_WEIGHTS))
    assert (theirs.coarse_above, theirs.precisions, ours.coarse_above) == (None, ["float32"], 800_000)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_checkpoint_cannot_run_code(tmp_path):
    torch.save({"w_z_f": Payload(tmp_path / "ran")}, tmp_path / "model_best.pt")
    with pytest.raises(WeatherfixError):
        load_model(tmp_path / "model_best.pt")
    assert not (tmp_path / "ran").exists()


def authors_state():
    """Random values under the keys and shapes of the authors' checkpoints."""
    torch.manual_seed(0)
    state = {
        "w_z_f": torch.randn(32, 3, 3, 3) * 0.02,
        "weight0": torch.randn(3, 32, 9, 9) * 0.1,
        "conv": torch.randn(16, 3, 32, 9, 9) * 0.1,
        "tau": torch.rand(1),
        "eta1": torch.rand(1),
        "eta2": torch.rand(1) * 5,
        "eta11": torch.rand(16, 1) * 2,
        "eta12": torch.rand(16, 1) * 5,
    }
    nets = [("xnet", "x"), ("fxnet", "x"), ("mnet", "m")] + [(f"{k}_stage.{s}", k) for s in range(17) for k in "xm"]
    for net, kind in nets:
        width = {"x": 35, "m": 32}[kind]
        if kind == "m":
            state[f"{net}.tau"] = torch.rand(1, 32, 1, 1) * 0.2
        for block in (f"{net}.res{kind}{number}" for number in (1, 2, 3, 4)):
            for conv in (0, 3):
                state[f"{block}.{conv}.weight"] = torch.randn(width, width, 3, 3) * 0.01
                state[f"{block}.{conv + 1}.num_batches_tracked"] = torch.tensor(1)
                for key in (f"{conv}.bias", f"{conv + 1}.bias", f"{conv + 1}.running_mean"):
                    state[f"{block}.{key}"] = torch.randn(width) * 0.1
                for key in ("weight", "running_var"):
                    state[f"{block}.{conv + 1}.{key}"] = torch.rand(width) + 0.5
    return state


def authors_forward(state, rainy):
    """The paper's equations, straight on the authors' keys."""

    def layer(x, block, conv):
        x = functional.conv2d(x, state[f"{block}.{conv}.weight"], state[f"{block}.{conv}.bias"], padding=1)
        norm = (state[f"{block}.{conv + 1}.{key}"] for key in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(x, *norm)

    def prox(x, net, kind):
        for block in (f"{net}.res{kind}{number}" for number in (1, 2, 3, 4)):
            x = (x + layer(layer(x, block, 0).relu(), block, 3)).relu()
        return (x - state[f"{net}.tau"]).relu() if kind == "m" else x.split([3, 32], 1)

    kernels = state["conv"][1] / 10
    b, z = prox(torch.cat([rainy, functional.conv2d(rainy, state["w_z_f"], padding=1)], 1), "xnet", "x")
    m = functional.conv_transpose2d((rainy - b - state["tau"]).relu(), state["weight0"] / 10, padding=4)
    for s in range(17):
        if s:
            error = functional.conv2d(m, kernels, padding=4) - (rainy - b)
            m = m - state["eta11"][s - 1] / 10 * functional.conv_transpose2d(error, kernels, padding=4)
        m = prox(m, f"m_stage.{s}", "m")
        step = (state["eta12"][s - 1] if s else state["eta2"]) / 10
        blend = (1 - step) * b + step * (rainy - functional.conv2d(m, kernels, padding=4))
        b, z = prox(torch.cat([blend, z], 1), f"x_stage.{s}", "x")
    return prox(torch.cat([b, z], 1), "fxnet", "x")[0]


def test_the_authors_checkpoint_computes_the_papers_function(tmp_path):
    state = authors_state()
    torch.save(state, tmp_path / "model_best.pt", _use_new_zipfile_serialization=False)
    rgb = photo(20, 27).astype(np.float32)
    expected = authors_forward(state, torch.from_numpy(rgb).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
    assert np.mean((expected > 0) & (expected < 255)) > 0.5
    restored = Restorer(model=tmp_path / "model_best.pt", device="cpu")(rgb / 255) * 255
    np.testing.assert_allclose(restored, expected.clip(0, 255), atol=0.02)
