"""The CUDA paths against the CPU's. Skipped without a GPU."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import photo, weathered

from derain_cli import Restorer
from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.models.registry import REGISTRY
from derain_cli.models.weights import load_model
from derain_cli.training.learner import Learner, starting_model
from derain_cli.training.recipe import load_recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("name", REGISTRY)
def test_batched_frames_match_the_cpu(name):
    frames = [weathered(photo(300, 410, seed), REGISTRY[name].kind, seed) for seed in range(3)]
    exact = Restorer(model=name, device="cpu", precision="float32")
    for rgb, restored in zip(frames, Restorer(model=name, device="cuda").frames(frames), strict=True):
        assert cv2.PSNR(restored, exact(rgb)) >= 50


def test_pictures_restored_at_once_stay_apart(cli, tmp_path):
    for seed in range(16):
        write_rgb(tmp_path / f"in/{seed}.png", weathered(photo(200, 300, seed), seed=seed))
    cli("restore --kind snow in out --device cuda").assert_ok()
    exact = Restorer("snow", device="cpu", precision="float32")
    for path in Path("in").iterdir():
        assert cv2.PSNR(read_rgb(Path("out", path.name)), exact(read_rgb(path))) >= 50


@pytest.mark.parametrize("name", REGISTRY)
def test_a_graph_follows_new_batches_and_rates(name):
    recipe = load_recipe(None, model=name, data={"clean": ["unused"]})
    graphed, plain = (Learner(starting_model(recipe), recipe, torch.device("cuda", 0)) for _ in range(2))
    plain.plain_step = partial(plain._step, full_objective=False)
    for step in range(10):
        clean = photo(64, 64, step)
        batch = torch.from_numpy(np.array([[weathered(clean, seed=step), clean]]))
        assert graphed.step(batch, 1e-3, False) == pytest.approx(plain.step(batch, 1e-3, False), rel=0.05)

    def weights():
        return torch.cat([weight.flatten() for weight in graphed.model.network.parameters()])

    before = weights()
    graphed.step(batch, 0, False)
    assert torch.equal(weights(), before)
    graphed.step(batch, 1e-3, False)
    assert not torch.equal(weights(), before)


def test_a_run_moves_between_the_gpu_and_the_cpu(cli, photos):
    cli("train rgan --clean photos --patch 32 --steps 12 --device cuda").assert_ok()
    for steps, device in ((14, "cpu"), (40, "cuda")):
        cli(f"train rgan --resume --steps {steps} --device {device}").assert_ok()
        training = load_model("runs/rgan/last.safetensors").training
        assert (training["step"], training["device"]) == (steps, device)
