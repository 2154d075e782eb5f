import json
import math
import os
import re
import signal
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import PHOTO_MODELS, TINY, photo, torchrun, write_clip
from hypothesis import given
from hypothesis import strategies as st

from derain_cli.media.images import write_rgb
from derain_cli.models.spec import Spec
from derain_cli.networks.weights import load_model
from derain_cli.training.batches import REUSE_GAP, reused
from derain_cli.training.learner import Learner, starting_model
from derain_cli.training.loop import train
from derain_cli.training.patches import Patches
from derain_cli.training.recipe import load_recipe
from derain_cli.training.sources import load_sources
from derain_cli.weather.shares import Shares

pytestmark = pytest.mark.usefixtures("short_validation")
RELEASED_WEIGHTS = Path(__file__).parent / "released/version-1/run/last.safetensors"


def learner(name, **settings):
    recipe = load_recipe(None, model=name, data={"clean": ["unused"]}, **settings)
    return Learner(starting_model(recipe), recipe, torch.device("cpu"))


def tiny_batch(side=32):
    clean = photo(side, side)
    marked = clean.copy()
    marked[2:14, 5] = marked[4:9, 11] = 255
    return torch.from_numpy(np.dstack([marked, clean])[None])


def same_weights(first, second):
    states = [load_model(Path(folder, "last.safetensors")).network.state_dict() for folder in (first, second)]
    return all(torch.equal(states[0][key], states[1][key]) for key in states[0])


@pytest.mark.parametrize("name", PHOTO_MODELS)
def test_small_models_overfit_a_batch(name):
    student = learner(name)
    losses = [student.step(tiny_batch(), 3e-3 * min(1, (70 - step) / 30), False) for step in range(70)]
    assert losses[-1] < losses[0] / 3


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {"size": "paper", "optimiser": {"name": "adam"}}) for name in PHOTO_MODELS),
        ("sgan", {"network": {"inception_blocks": 0}}),
        ("sgan", {"network": {"widths": [8], "depths": [1]}}),
        ("rgan", {"network": {"refiner_layout": "unet"}}),
        ("rgan", {"network": {"refiner_blocks": 0}}),
        ("rcdnet", {"network": {"stages": 1}}),
    ],
)
def test_paper_sizes_and_ablations_take_a_full_step(name, settings):
    student = learner(name, **settings)
    weight = next(student.model.network.parameters())
    before = weight.clone()
    assert math.isfinite(student.step(tiny_batch(48), 1e-4, True))
    assert not torch.equal(weight, before)


@pytest.mark.parametrize(
    ("name", "stop_at", "sent"), [("sgan", 2, signal.SIGINT), ("rgan", 5, signal.SIGTERM), ("rcdnet", 3, signal.SIGINT)]
)
def test_a_stopped_run_resumes_exactly(cli, photos, name, stop_at, sent):
    reuse = 2 if name == "rgan" else 1
    texture = "discriminator = 'patch'\nfeature_matching = 1" if name == "rgan" else ""
    Path("recipe.toml").write_text(f"[data]\nreuse = {reuse}\n[loss]\nadversarial_share = 0.5\n{texture}")
    cli(f"train {name} {TINY} --recipe recipe.toml --steps 6 --out straight").assert_ok()

    def stop(status):
        if status.step == stop_at - 1:
            os.kill(os.getpid(), sent)

    with pytest.raises(KeyboardInterrupt):
        train(load_recipe(Path("straight/recipe.toml")), Path("parts"), "cpu", progress=stop)
    assert load_model("parts/last.safetensors").training["step"] == stop_at
    cli(f"train {name} --resume --out parts --device cpu").assert_ok()
    assert same_weights("straight", "parts")


@pytest.mark.parametrize("first", [1, 4, 7])
def test_a_finished_run_extends_exactly(cli, photos, first):
    cli(f"train sgan {TINY} --steps 9 --out straight").assert_ok()
    cli(f"train sgan {TINY} --steps {first} --out parts").assert_ok()
    cli("train sgan --resume --steps 9 --out parts --device cpu").assert_ok()
    assert same_weights("straight", "parts")


@given(st.integers(1, 5), st.integers(0, 1200))
def test_reused_batches_come_in_the_same_order_after_a_resume(times, step):
    def fresh(first):
        return (torch.tensor([number, -1]) for number in count(first))

    straight, resumed = (
        [
            batch.flatten().tolist()
            for batch in islice(reused(fresh, lambda batch: batch.flip(0), times, first), step + 1700 - first)
        ]
        for first in (0, step)
    )
    assert straight[step:] == resumed
    settled = (times - 1) * REUSE_GAP  # earlier ones also fill in while too few are kept
    assert (straight.count([settled, -1]), straight.count([-1, settled])) == ((times + 1) // 2, times // 2)


def test_workers_draw_weather_of_their_own(photos):
    recipe = load_recipe(None, model="sgan", data={"clean": [photos], "patch": 32})
    sources, spec, drawn = load_sources(recipe.data)[0], starting_model(recipe).spec, []
    for worker in range(3):
        patches = Patches(sources, recipe, spec, 0, workers=3)
        batches = [patches[number] for number in range(worker, 15, 3)]
        drawn += patches.made
    assert len(set(drawn)) == len(drawn) > 30
    assert np.array_equal(batches[-1], Patches(sources, recipe, spec, 0, workers=3)[14])


def test_a_run_folder_serves_restore_and_is_protected(cli, photos):
    cli("synth --kind snow photos pairs").assert_ok()
    line = f"train sgan {TINY} --pairs pairs --layers photos --val pairs --init sgan --minutes 0.01"
    assert "dB" in cli(line).assert_ok().err
    assert json.loads(Path("runs/sgan/log.jsonl").read_text())["val_psnr"] > 20
    assert list(Path("runs/sgan/samples").iterdir())
    for name in ("best", "last"):
        cli(f"restore --model runs/sgan/{name}.safetensors photos/0.png {name}.png").assert_ok()
    cli(line).assert_refused(1, "--resume")
    cli("train sgan --resume --size paper").assert_refused(2, "size")
    Path("other.toml").write_text(Path("runs/sgan/recipe.toml").read_text().replace('"pixel"', '"patch"'))
    cli("train sgan --resume --recipe other.toml").assert_refused(2, "loss.discriminator")
    cli("train sgan --resume --patch 16").assert_refused(2, "at least 24")


def test_a_photo_model_learns_from_a_still_clips_frames_against_their_median(cli):
    scene, rng = photo(64, 80) // 4, np.random.default_rng(0)
    flakes = rng.random((12, 16, 20)).repeat(4, axis=1).repeat(4, axis=2)[..., None] < 0.1
    write_clip("snow.mkv", list(np.where(flakes, np.uint8(255), scene)))
    cli("train sgan --weather-clips snow.mkv --patch 32 --batch 8 --steps 1 --device cpu --out run").assert_ok()
    recipe = load_recipe(Path("run/recipe.toml"))
    batch = Patches(load_sources(recipe.data)[0], recipe, starting_model(recipe).spec, 0)[0]
    assert (batch[..., :3] > 200).mean() > 0.02 and batch[..., -3:].max() < 160


def test_a_guide_is_added_to_unguided_weights_which_start_as_they_were(cli, photos):
    Path("r.toml").write_text("[network]\nguided = true\n")
    cli(f"train sgan {TINY} --recipe r.toml --steps 1 --out run --init", RELEASED_WEIGHTS).assert_ok()
    assert load_model("run/last.safetensors").spec.guided
    guided, unguided = starting_model(load_recipe(Path("run/recipe.toml"))), load_model(RELEASED_WEIGHTS)
    picture = torch.rand(1, 3, 32, 32)
    before, after = (model.network(picture) - picture for model in (unguided, guided))
    assert (after - before).norm() < 0.02 * before.norm()
    Path("r.toml").write_text("[network]\nguided = false\n")
    cli(f"train sgan {TINY} --recipe r.toml --init run/last.safetensors").assert_refused(2, "network.guided")


def test_the_merge_is_fitted_again_after_more_training(photos, tmp_path):
    def run(steps):
        settings = {"data": {"clean": [photos], "patch": 32, "batch": 2}, "optimiser": {"decay_share": 0}}
        recipe = load_recipe(None, model="sgan", steps=steps, merge_steps=2, loss={"adversarial_share": 0}, **settings)
        seen = []
        train(recipe, tmp_path / "run", "cpu", steps > 1, progress=lambda now: seen.append((now.step, now.merge_steps)))
        return seen

    assert run(1) == [(1, 0), (1, 1), (1, 2)]
    assert run(2) == [(2, 0), (2, 1), (2, 2)]


def test_merge_steps_change_the_merge_alone_and_only_once(cli, photos, monkeypatch):
    monkeypatch.setattr("derain_cli.training.status.Status.shortcoming", lambda self: None)  # two steps never help
    Path("r.toml").write_text("merge_steps = 2\n")
    cli(f"train sgan {TINY} --steps 2 --out plain").assert_ok()
    told = cli(f"train sgan {TINY} --steps 2 --out run --recipe r.toml").assert_ok().err
    assert f"--model {Path('run/last.safetensors')}" in told
    plain, fitted = (load_model(f"{run}/last.safetensors") for run in ("plain", "run"))
    before, after = plain.network.state_dict(), fitted.network.state_dict()
    assert {name.partition(".")[0] for name in before if not torch.equal(before[name], after[name])} == {"merge"}
    cli("train sgan --resume --out run --device cpu").assert_ok()
    assert load_model("run/last.safetensors").checksum == fitted.checksum
    cli(f"train rcdnet {TINY} --steps 2 --out other --recipe r.toml").assert_refused(2, "merge_steps")


def test_weights_count_the_steps_of_all_their_ancestors(cli, photos):
    cli(f"train sgan {TINY} --steps 2 --out a --init", RELEASED_WEIGHTS).assert_ok()
    cli(f"train sgan {TINY} --steps 1 --out b --init a/last.safetensors").assert_ok()
    cli("train sgan --resume --steps 2 --out b --device cpu").assert_ok()
    records = [load_model(f"{run}/last.safetensors").training for run in "ab"]
    assert [(record["earlier_steps"], record["step"]) for record in records] == [(3, 2), (5, 2)]


def test_a_run_resumes_under_a_later_synthesis_once_the_version_is_dropped(cli, photos):
    cli(f"train sgan {TINY} --steps 1 --out run --init", RELEASED_WEIGHTS).assert_ok()
    state, recipe = torch.load("run/checkpoint.ckpt", weights_only=True), Path("run/recipe.toml")
    state["recipe"]["synthesis"]["version"] = 1
    torch.save(state, "run/checkpoint.ckpt")
    recipe.write_text(re.sub(r"version = \d+", "version = 1", recipe.read_text()))
    cli("train sgan --resume --steps 2 --out run --device cpu").assert_refused(2, "recipe.toml", "synthesis.version")
    recipe.write_text(recipe.read_text().replace("version = 1", ""))
    cli("train sgan --resume --steps 2 --out run --device cpu").assert_ok()


@pytest.mark.parametrize("share", [name for name in Shares.model_fields if name != "version"])
def test_every_share_of_the_synthesis_reaches_the_patches(cli, photos, share):
    data = {"clean": [photos], "patch": 32}
    if share in ("clip_backgrounds", "transplants"):
        for index in range(10):
            frame = photo(48, 48)
            frame[index::10] = 255
            write_rgb(Path(f"clip/{index}.png"), frame)
        data |= {"weather_clips": ["clip"], "batch": 40}
    spec = Spec("sgan", "rain" if share == "frozen_drops" else "snow", 8, 0, [], guided=True)
    never, always = (load_recipe(None, model="sgan", data=data, synthesis={share: value}) for value in (0, 1))
    sources = load_sources(never.data)[0]
    assert not np.array_equal(Patches(sources, never, spec, 0)[0], Patches(sources, always, spec, 0)[0])


def test_every_so_many_files_are_set_aside(photos):
    recipe = load_recipe(None, model="sgan", data={"clean": [photos], "set_aside_every": 2})
    assert [[path.stem for path in part.photos.items] for part in load_sources(recipe.data)] == [["1"], ["0", "2"]]


def test_passing_over_a_gpu_is_noted(cli, photos, monkeypatch):
    monkeypatch.setattr("derain_cli.backends.choice.has_nvidia_gpu", lambda: True)
    monkeypatch.setattr("derain_cli.backends.devices.cuda_obstacle", lambda _: "it is too old")
    line = "train sgan --clean photos --patch 32 --batch 1 --steps 1 --overwrite"
    assert cli(line).assert_ok().err.count("note: using the CPU, as it is too old") == 1
    assert "note" not in cli(f"{line} --quiet").assert_ok().err


def test_a_diverging_run_keeps_its_last_good_weights(cli, photos):
    Path("recipe.toml").write_text("validate_every = 1\n")
    finished = cli(f"train sgan {TINY} --recipe recipe.toml --steps 50 --learning-rate 1e9 --quiet")
    finished.assert_refused(1, "not finite")
    state = torch.load("runs/sgan/checkpoint.ckpt", weights_only=True)["learner"]["network"]
    assert all(tensor.isfinite().all() for tensor in state.values())


def test_two_processes_train_on_the_mean_of_their_batches(cli, photos):
    cli("synth --kind rain photos pairs").assert_ok()
    torchrun(f"train rgan {TINY} --val pairs --steps 1 --out two")
    recipe = load_recipe(Path("two/recipe.toml"))
    patches = Patches(load_sources(recipe.data)[0], recipe, starting_model(recipe).spec, recipe.seed)
    gradients = []
    for rank in (0, 1):
        alone = Learner(starting_model(recipe), recipe, torch.device("cpu"))
        alone.step(torch.from_numpy(patches[rank]), 0, True)
        gradients.append(alone.state()["Adam"]["state"][0]["exp_avg"])
    together = torch.load("two/checkpoint.ckpt", weights_only=True)["learner"]["Adam"]["state"][0]["exp_avg"]
    assert (together - sum(gradients) / 2).norm() < 0.1 * (gradients[0] - gradients[1]).norm()
    assert len(Path("two/log.jsonl").read_text().splitlines()) == 1
