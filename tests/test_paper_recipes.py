"""The `paper` recipes do what the papers say, and nothing more."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import photo
from hypothesis import given
from hypothesis import strategies as st

from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.models.registry import REGISTRY
from derain_cli.networks.uincnet import InceptionBlock, UIncNet
from derain_cli.networks.weights import load_model
from derain_cli.training.learner import Learner, starting_model
from derain_cli.training.recipe import load_recipe
from derain_cli.training.schedule import is_adversarial, learning_rate
from derain_cli.training.sources import read_sources

pytestmark = pytest.mark.usefixtures("short_validation")
LEVELS = {"widths": [8, 16], "depths": [1, 1], "inception_blocks": 1}
NARROW = {
    "sgan": LEVELS,
    "rgan": LEVELS | {"refiner_width": 4, "refiner_blocks": 1},
    "rcdnet": {"stages": 2, "blocks": 1, "maps": 4, "carried": 4},
}


def paper(name, network=None, **settings):
    data = {"pairs": ["pairs"], "patch": 16, "batch": 2} | settings.pop("data", {})
    return load_recipe(REGISTRY[name].paper_recipe, data=data, network=NARROW[name] | (network or {}), **settings)


def learner(recipe):
    return Learner(starting_model(recipe), recipe, torch.device("cpu"))


def noise():
    return torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, 16, 16, 6), dtype=np.uint8))


@pytest.fixture
def pairs(cli):
    for index in range(2):
        write_rgb(Path(f"pairs/target/{index}.png"), photo(48, 56, index) // 2)
        write_rgb(Path(f"pairs/input/{index}.png"), photo(48, 56, index) // 2 + 20)


def test_the_recipe_is_found_by_its_name(cli, pairs):
    cli("train rcdnet --recipe paper --pairs pairs --patch 16 --batch 1 --steps 1 --device cpu").assert_ok()
    assert load_model("runs/rcdnet/last.safetensors").settings == REGISTRY["rcdnet"].sizes["paper"]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("sgan", 2, ["give --pairs"]),
        ("sgan --pairs pairs --clean pairs/target", 2, ["drop --clean"]),
        ("temporal --clean pairs/target", 2, ["no paper recipe", "sgan, rgan, rcdnet"]),
        ("sgan --pairs pairs --init sgan", 2, ["network.widths", "--size small"]),
        ("sgan --pairs pairs --init sgan --size small", 1, ["1.png", "48", "256", "--patch"]),
    ],
)
def test_what_a_paper_recipe_cannot_use_is_refused(cli, pairs, line, status, words):
    cli(f"train {line} --recipe paper --device cpu").assert_refused(status, *words)


@pytest.mark.parametrize(
    ("name", "batch", "patch", "betas", "rates"),
    [
        ("sgan", 6, 256, (0.5, 0.999), [1e-4] * 4),
        ("rgan", 6, 256, (0.5, 0.999), [1e-4] * 4),
        ("rcdnet", 16, 64, (0.9, 0.999), [1e-3, 2e-4, 4e-5, 8e-6]),
    ],
)
def test_the_optimiser_and_schedule_are_the_papers(name, batch, patch, betas, rates):
    recipe = load_recipe(REGISTRY[name].paper_recipe, data={"pairs": ["pairs"]})
    assert (recipe.size, recipe.data.batch, recipe.data.patch) == ("paper", batch, patch)
    for quarter, rate in enumerate(rates):
        for step in (quarter * recipe.steps // 4, (quarter + 1) * recipe.steps // 4 - 1):
            assert learning_rate(recipe, step, recipe.share_done(step, 0)) == pytest.approx(rate)
    student = learner(paper(name))
    (adam,) = student.optimisers
    assert isinstance(adam, torch.optim.Adam) and adam.defaults["betas"] == betas
    if name != "rcdnet":
        assert is_adversarial(recipe, 0) and student.critic_optimiser.defaults["lr"] == 1e-4


def test_gradients_are_clipped_only_on_request():
    norms = []
    for optimiser in ({}, {"gradient_limit": 1}):
        student = learner(paper("rcdnet", optimiser=optimiser, loss={"pixel": 1e7}))
        student.step(noise(), 0, False)
        norms.append(math.hypot(*(weight.grad.norm() for weight in student.model.network.parameters())))
    assert norms[0] > 200 and norms[1] == pytest.approx(1, rel=1e-3)


def test_patches_are_plain_cuts(cli):
    rows, columns = np.indices((40, 50), np.uint8)
    places = np.dstack([rows, columns, rows + columns])
    write_rgb(Path("pairs/input/a.png"), places)
    write_rgb(Path("pairs/target/a.png"), places + 100)
    recipe = paper("sgan", data={"batch": 8})
    student = learner(recipe)
    samples = student.samples(read_sources(recipe.data), recipe, student.model.spec, 0)
    assert len({tuple(sample[0, 0]) for sample in samples[0]}) > 4

    @given(st.integers(0, 10**6))
    def check(number):
        for sample in samples[number]:
            top, left = sample[0, 0, :2]
            cut = places[top : top + 16, left : left + 16]
            assert np.array_equal(sample, np.dstack([cut, cut + 100]))

    check()


@pytest.mark.parametrize("name", ["sgan", "rcdnet"])
def test_a_paper_run_extends_exactly(cli, pairs, name):
    Path("r.toml").write_text(paper(name).to_toml())
    for more in ("--recipe r.toml --steps 8 --out a", "--recipe r.toml --steps 4", "--resume --steps 8"):
        cli(f"train {name} --device cpu {more}").assert_ok()
    assert load_model("a/last.safetensors").checksum == load_model(f"runs/{name}/last.safetensors").checksum


@pytest.mark.parametrize("joined", [False, True])
def test_the_refiners_loss_trains_the_first_generator_only_if_asked(joined):
    gradients = []
    for ssim in (0, 50):
        student = learner(paper("rgan", loss={"ssim": ssim, "refiner_trains_first": joined or None}))
        student.step(noise(), 0, True)
        network = student.model.network
        gradients.append([next(part.parameters()).grad for part in (network.first, network.refiner)])
    assert [not torch.equal(*pair) for pair in zip(*gradients, strict=True)] == [joined, True]


def test_the_papers_refiner_sees_only_the_first_estimate():
    refiner, estimate = starting_model(paper("rgan")).network.refiner, torch.rand(1, 3, 16, 16)
    assert torch.equal(refiner(estimate, estimate), refiner(1 - estimate, estimate))


def shape_of(generator):
    layers = list(generator.modules())
    if not any(isinstance(layer, UIncNet) for layer in layers):
        return "ResNet"
    return "U-IncNet" if any(isinstance(layer, InceptionBlock) for layer in layers) else "U-Net"


@pytest.mark.parametrize(
    ("generators", "network", "own_losses"),
    [
        (["ResNet"], {"first_generator": False}, False),
        (["U-Net"], {"inception_blocks": 0, "refiner_blocks": 0}, False),
        (["U-IncNet"], {"refiner_blocks": 0}, False),
        (["U-IncNet", "U-Net"], {"refiner_layout": "unet"}, False),
        (["U-IncNet", "U-IncNet"], {"refiner_layout": "uincnet"}, False),
        (["U-IncNet", "ResNet"], {}, False),
        (["U-IncNet", "ResNet"], {}, True),
        (["U-IncNet"], {"refiner_blocks": 0}, True),
    ],
)
def test_every_row_of_table_4_trains_and_restores(cli, pairs, generators, network, own_losses):
    recipe = paper("rgan", network, steps=1, loss={} if own_losses else {"gradient": 0, "ssim": 0})
    Path("row.toml").write_text(recipe.to_toml())
    cli("train rgan --recipe row.toml --device cpu --out run").assert_ok()
    trained, untrained = load_model("run/last.safetensors").network, starting_model(recipe).network
    assert list(map(shape_of, trained.children())) == generators
    for after, before in zip(trained.children(), untrained.children(), strict=True):
        assert not torch.equal(list(after.parameters())[-1], list(before.parameters())[-1])
    write_rgb(Path("odd.png"), photo(21, 30))
    cli("restore --model run/last.safetensors odd.png out.png").assert_ok()
    assert np.abs(read_rgb(Path("out.png")).astype(int) - photo(21, 30)).max() < 20
