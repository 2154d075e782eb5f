"""The CUDA paths against the CPU's. Skipped without a GPU."""

from pathlib import Path

import cv2
import pytest
import torch
from helpers import PHOTO_MODELS, photo, weathered

from derain_cli import Restorer
from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.models.registry import REGISTRY
from derain_cli.networks.weights import load_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("name", PHOTO_MODELS)
def test_batched_frames_match_the_cpu(name):
    frames = [weathered(photo(300, 410, seed), REGISTRY[name].kind, seed) for seed in range(3)]
    exact = Restorer(model=name, device="cpu", precision="float32")
    for rgb, restored in zip(frames, Restorer(model=name, device="cuda").frames(frames), strict=True):
        assert cv2.PSNR(restored, exact(rgb)) >= 50


def test_a_clip_matches_the_cpu():
    frames = [weathered(photo(300, 410), seed=seed) for seed in range(8)]
    exact = Restorer("snow", device="cpu", precision="float32").stream(frames)
    for expected, restored in zip(exact, Restorer("snow", device="cuda").stream(frames), strict=True):
        assert cv2.PSNR(restored, expected) >= 50


def test_pictures_restored_at_once_stay_apart(cli, tmp_path):
    for seed in range(16):
        write_rgb(tmp_path / f"in/{seed}.png", weathered(photo(200, 300, seed), seed=seed))
    cli("restore --kind snow in out --device cuda").assert_ok()
    exact = Restorer("snow", device="cpu", precision="float32")
    for path in Path("in").iterdir():
        assert cv2.PSNR(read_rgb(Path("out", path.name)), exact(read_rgb(path))) >= 50


def test_a_run_moves_between_the_gpu_and_the_cpu(cli, photos):
    cli("train rgan --clean photos --patch 32 --steps 12 --device cuda").assert_ok()
    for steps, device in ((14, "cpu"), (40, "cuda")):
        cli(f"train rgan --resume --steps {steps} --device {device}").assert_ok()
        training = load_model("runs/rgan/last.safetensors").training
        assert (training["step"], training["device"]) == (steps, device)
