import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from helpers import TINY, photo, weathered, write_clip
from torch import nn

from derain_cli.media.images import write_rgb
from derain_cli.networks.weights import Model, load_model
from derain_cli.training.learner import starting_model
from derain_cli.training.recipe import load_recipe

pytestmark = pytest.mark.usefixtures("short_validation")
TRAIN = f"train detector {TINY}"


@pytest.fixture(autouse=True)
def offline(cli, photos, monkeypatch):
    def download(*_):
        raise ConnectionError("no connection")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    Path("random.toml").write_text('[network]\nbackbone = ""\n')


def test_a_run_from_random_weights_reports_accuracy_and_extends_exactly(cli):
    line = f"{TRAIN} --recipe random.toml"
    assert "%" in cli(f"{line} --steps 4 --out straight").assert_ok().err
    record = json.loads(Path("straight/log.jsonl").read_text())
    assert 0 <= record["val_accuracy"] <= 100 and "val_psnr" not in record
    cli(f"{line} --steps 3 --out parts").assert_ok()
    cli("train detector --resume --steps 4 --out parts --device cpu").assert_ok()
    assert load_model("straight/last.safetensors").checksum == load_model("parts/last.safetensors").checksum


def test_the_shipped_detector_is_tuned_on_photos_and_videos_without_a_download(cli):
    write_rgb(Path("snow/day/a.png"), weathered(photo(64, 80)))
    write_clip("rain.mkv", [weathered(photo(48, 64), "rain")] * 2)
    cli(f"{TRAIN} --init detector --snow snow --rain rain.mkv --layers photos --steps 1 --out run").assert_ok()
    tuned, shipped = load_model("run/last.safetensors"), load_model("detector")
    assert 0 < (tuned.network.head.weight - shipped.network.head.weight).abs().max() < 1e-3
    assert json.loads(Path("run/log.jsonl").read_text())["input_accuracy"] == pytest.approx(100 / 3)
    cli("restore --model run/last.safetensors photos/0.png out.png").assert_ok()


def timm_layers():
    """The names in `mobilenetv3_large_100`, in the order in which they run."""
    names = ["conv_stem", "bn1", *(f"blocks.0.0.{part}" for part in ("conv_dw", "bn1", "conv_pw", "bn2"))]
    for stage, blocks in enumerate([2, 3, 4, 2, 3], 1):
        squeeze = ["se.conv_reduce", "se.conv_expand"] if stage in (2, 4, 5) else []
        parts = ["conv_pw", "bn1", "conv_dw", "bn2", *squeeze, "conv_pwl", "bn3"]
        names += [f"blocks.{stage}.{block}.{part}" for block in range(blocks) for part in parts]
    return [*names, "blocks.6.0.conv", "blocks.6.0.bn1"]


def backbone_layers(model):
    return [layer for layer in model.network.backbone.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]


def test_each_layer_of_a_backbone_file_goes_to_its_place():
    layers = backbone_layers(Model("detector", {"tap_width": 1, "backbone": ""}, "auto"))
    theirs = {"conv_head.weight": torch.zeros(1), "classifier.weight": torch.zeros(1)}
    for number, (name, layer) in enumerate(zip(timm_layers(), layers, strict=True)):
        for key, tensor in layer.state_dict().items():
            theirs[f"{name}.{key}"] = torch.full(tensor.shape, number, dtype=torch.uint8)
    safetensors.torch.save_file(theirs, "timm.safetensors")
    recipe = load_recipe(None, model="detector", data={"clean": ["photos"]}, network={"backbone": "timm.safetensors"})
    for number, layer in enumerate(backbone_layers(starting_model(recipe))):
        assert all((tensor == number).all() for tensor in layer.state_dict().values())


@pytest.mark.parametrize("backbone", ["photos/0.png", "other.safetensors", "timm/mobilenetv3_large_100.ra_in1k"])
def test_a_backbone_that_cannot_be_had_is_one_line(cli, backbone):
    safetensors.torch.save_file({"conv_stem.weight": torch.zeros(1)}, "other.safetensors")
    Path("r.toml").write_text(f'[network]\nbackbone = "{backbone}"\n')
    cli(f"{TRAIN} --recipe r.toml --steps 1 --out run").assert_refused(1, backbone, "--init detector")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("more", "status", "words"),
    [
        ("--snow missing", 1, ["missing"]),
        ("--clean missing", 1, ["missing"]),
        ("--snow empty", 1, ["empty", "no photos"]),
        ("--rain damaged", 1, ["0.png"]),
        ("--kind snow", 2, ["drop --kind"]),
        ("--size paper", 2, ["no size paper"]),
        ("--val photos", 2, ["no use for --val"]),
        ("--batch 1", 2, ["--batch"]),
    ],
)
def test_mistakes_are_one_line(cli, more, status, words):
    Path("empty").mkdir()
    shutil.copytree("photos", "damaged")
    Path("damaged/0.png").write_bytes(b"text")
    cli(f"{TRAIN} --recipe random.toml --steps 1 --out run {more}").assert_refused(status, *words)
    assert not Path("run").exists()
