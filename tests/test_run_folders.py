"""A training run keeps what is worth keeping, and says what it achieved."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import TINY, snapshot

from derain_cli.media.images import write_rgb
from derain_cli.media.pairs import find_pairs
from derain_cli.networks.weights import load_model
from derain_cli.training.learner import Learner
from derain_cli.training.loop import train
from derain_cli.training.recipe import load_recipe
from derain_cli.training.sources import load_sources

pytestmark = pytest.mark.usefixtures("short_validation")
TRAIN = f"train sgan {TINY} --out run"


def same_tensors(first, second):
    states = [load_model(source).network.state_dict() for source in (first, second)]
    return all(torch.equal(states[0][key], states[1][key]) for key in states[0])


def last_line():
    return json.loads(Path("run/log.jsonl").read_text().splitlines()[-1])


def test_a_harmful_fine_tune_keeps_the_starting_weights_and_says_so(cli, photos):
    cli("synth --kind snow photos pairs --seed 2").assert_ok()
    for line in (f"{TRAIN} --init sgan --val pairs --steps 2 --learning-rate 1", f"{TRAIN} --resume --steps 3 --quiet"):
        err = cli(line).assert_ok().err
        assert "did not help" in err and "starting weights" in err and "Use it" not in err
        assert same_tensors("run/best.safetensors", "sgan") and not same_tensors("run/last.safetensors", "sgan")
        assert last_line()["best_psnr"] > last_line()["input_psnr"]


def test_weights_that_lose_to_doing_nothing_are_not_recommended(cli, photos):
    cli("synth --kind snow photos pairs").assert_ok()
    err = cli(f"{TRAIN} --init sgan --val pairs/input --val-targets pairs/input --steps 1").assert_ok().err
    assert "doing nothing" in err and "Use it" not in err


def test_a_run_that_helps_is_recommended_and_rescored_on_new_validation_data(cli, photos):
    for pair in find_pairs(photos, photos):
        write_rgb(Path("pairs/target", pair.input.name), pair.read()[0] // 2)
        write_rgb(Path("pairs/input", pair.input.name), pair.read()[0] // 2 + 20)
    line = "train sgan --pairs pairs --patch 32 --batch 2 --device cpu --out run"
    err = cli(f"{line} --val pairs --steps 12 --learning-rate 0.02").assert_ok().err
    assert "Use it" in err and "did not help" not in err and last_line()["best_step"] == 12
    assert "doing nothing" in cli(f"{line} --resume --val photos --val-targets photos").assert_ok().err


def test_our_own_samples_and_pairs_are_not_clean_photos(cli, photos):
    cli(f"{TRAIN} --steps 1").assert_ok()
    cli("synth --kind snow photos pairs").assert_ok()
    Path("samples").mkdir()
    shutil.copy(photos / "0.png", "samples/step-1.jpg")  # the user's own
    parts = load_sources(load_recipe(None, model="sgan", data={"clean": ["."]}).data)
    used = sorted(path.as_posix() for part in parts for path in part.photos.items)
    assert used == ["photos/0.png", "photos/1.png", "photos/2.png", "samples/step-1.jpg"]


def test_an_old_run_goes_only_once_the_new_one_has_saved(cli, photos):
    cli(f"{TRAIN} --steps 2").assert_ok()
    Path("run/notes.txt").write_text("mine")
    old, intact = snapshot("run"), []
    recipe = load_recipe(Path("run/recipe.toml"), steps=3, seed=1)
    train(
        recipe,
        Path("run"),
        "cpu",
        overwrite=True,
        progress=lambda _: intact.append(old.items() <= snapshot("run").items()),
    )
    assert intact == [True, True, False]
    assert set(snapshot("run")) ^ set(old) == {Path(f"run/samples/step-000000{step}.jpg") for step in (2, 3)}
    assert json.loads(Path("run/log.jsonl").read_text())["step"] == 3


@pytest.mark.parametrize(
    "exhaust",
    [
        lambda *_: torch.empty(1 << 60, dtype=torch.uint8),
        lambda *_: bytearray(1 << 60),
        lambda *_: (_ for _ in ()).throw(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")),
    ],
)
def test_running_out_of_memory_is_one_line_and_costs_no_old_run(cli, photos, monkeypatch, exhaust):
    cli(f"{TRAIN} --steps 1").assert_ok()
    before = snapshot()
    monkeypatch.setattr(Learner, "step", exhaust)
    cli(f"{TRAIN} --steps 1 --overwrite").assert_refused(1, "out of memory", "--batch")
    assert snapshot() == before


def test_a_name_that_is_not_utf_8_is_refused_with_a_remedy_that_works(cli, photos):
    cli(f"{TRAIN} --steps 1").assert_ok()
    name = os.fsdecode(b"f\xf6tos")
    shutil.copytree(photos, name)
    before = snapshot()
    cli(f"{TRAIN} --steps 1 --overwrite --clean", name).assert_refused(2, "UTF-8", "link")
    assert snapshot() == before
    Path("linked").symlink_to(name)
    for more in ("--steps 1", "--steps 2 --resume"):
        cli(f"train sgan {TINY} --clean linked {more} --out", name).assert_ok()


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
def test_a_folder_serves_one_run_at_a_time(cli, photos, flag):
    cli(f"{TRAIN} --steps 1").assert_ok()
    rivals = []
    recipe = load_recipe(Path("run/recipe.toml"), steps=2)
    train(recipe, Path("run"), "cpu", resume=True, progress=lambda _: rivals.append(cli(f"{TRAIN} --steps 3 {flag}")))
    for rival in (rivals[0], rivals[-1]):
        rival.assert_refused(1, "in use by another run")
    cli(f"{TRAIN} --steps 3 {flag}").assert_ok()
