"""No spelling of a path, and no race, makes a command lose a file."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, TINY, photo, snapshot, still_clip
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from derain_cli import Restorer, WeatherfixError
from derain_cli.media.atomic import atomic_folder, write_bytes
from derain_cli.media.guard import Guard
from derain_cli.media.images import write_rgb
from derain_cli.models.registry import REGISTRY
from derain_cli.restore.files import run_jobs
from derain_cli.restore.jobs import plan_jobs

SNOW = "restore --kind snow"
DETOURS = ["./", "new/../", "new/deeper/../../", "photos/../", "here/", "inner/../../", "new/../here/", "PHOTOS/../"]
spellings = st.tuples(st.booleans(), st.lists(st.sampled_from(DETOURS), max_size=3), st.booleans())
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def spelled(name, spelling):
    """Another name for the same place. It changes case only where the disk ignores that."""
    absolute, detours, upper = spelling
    name = name.upper() if upper and Path("PHOTOS").exists() else name
    return f"{Path.cwd()}/" * absolute + "".join(detours) + name


@pytest.fixture
def world(cli, photos):
    cli("synth --kind snow photos pairs").assert_ok()
    still_clip("clip.mkv")
    write_rgb(Path("why/kernels.png"), photo(16, 16))
    write_rgb(Path("tool/0.png"), photo(64, 80))
    Path("run").mkdir()
    for name in ("run/best.safetensors", "weights.png", "mine.onnx"):
        shutil.copy(REGISTRY["rcdnet"].shipped_weights, name)
    Path("run/recipe.toml").write_text("steps = 1")
    Path("here").symlink_to(".")
    Path("inner").symlink_to("pairs/input")
    Path("soft.png").symlink_to("photos/0.png")
    Path("hard.png").hardlink_to("photos/0.png")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"{SNOW} photos", "photos"),
        (f"{SNOW} photos/0.png", "photos"),
        (f"{SNOW} photos/0.png", "photos/0.png"),
        (f"{SNOW} photos/0.png", "hard.png"),
        (f"{SNOW} soft.png", "photos/0.png"),
        (f"{SNOW} clip.mkv", "clip.mkv"),
        (f"{SNOW} photos/0.png out.png --compare", "soft.png"),
        ("restore --model weights.png photos/0.png", "weights.png"),
        ("restore --model rcdnet why/kernels.png out.png --explain", "why"),
        ("export --model mine.onnx", "mine.onnx"),
        ("build-gt clip.mkv --video", "clip.mkv"),
        ("build-gt clip.mkv --out", "clip.mkv"),
        ("synth --kind snow photos", "photos"),
        ("synth --kind snow pairs/target", "pairs"),
        ("synth --kind snow clip.mkv", "clip.mkv"),
        ("synth --kind snow --sequence pairs/target", "pairs"),
        ("build-gt --sequence pairs/input --out", "pairs"),
        ("eval clip.mkv --targets clip.mkv --csv", "clip.mkv"),
        ("eval pairs --sequence --restored photos --report", "photos/1.png"),
        ("eval pairs --csv", "pairs/target/1.png"),
        ("eval pairs --csv", "pairs/manifest.json"),
        ("eval photos --report", "photos/2.png"),
        ("eval pairs --restored photos --report", "photos/1.png"),
        ("eval pairs --model run/best.safetensors --report", "run/best.safetensors"),
        (f"train rcdnet {TINY} --steps 1 --init run/best.safetensors --out", "run"),
        (f"train rcdnet {TINY} --recipe run/recipe.toml --out", "run"),
    ],
)
@in_one_folder
@given(spelling=spellings, overwrite=st.booleans())
def test_no_spelling_of_an_input_is_taken_as_an_output(cli, world, line, name, spelling, overwrite):
    before = snapshot()
    cli(line, spelled(name, spelling), *["--overwrite"] * overwrite).assert_refused(2, "is an input")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"{SNOW} photos/0.png", "tool/0.png"),
        (f"{SNOW} photos", "tool"),
        (f"{SNOW} photos/0.png out.png --compare", "tool/0.png"),
        ("restore --model rcdnet photos/0.png out.png --explain", "why"),
        ("export --model sgan", "mine.onnx"),
        ("build-gt clip.mkv --video", "tool/0.png"),
        ("build-gt clip.mkv --out", "pairs"),
        ("synth --kind snow photos", "pairs"),
        ("eval pairs --csv", "tool/0.png"),
        (f"train rcdnet {TINY} --steps 1 --out", "run"),
    ],
)
@in_one_folder
@given(spelling=spellings)
def test_no_spelling_replaces_a_file_without_overwrite(cli, world, line, name, spelling):
    before = snapshot()
    cli(line, spelled(name, spelling)).assert_refused(1, "already exists", "--overwrite")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"{SNOW} photos/0.png out.png --compare", "out.png"),
        (f"{SNOW} photos/0.png out.png --compare", "out.png/both.png"),
        ("restore --model rcdnet photos/0.png out/kernels.png --explain", "out"),
        ("restore --model rcdnet photos/0.png out.png --explain", "out.png"),
        ("build-gt clip.mkv --out gt --video", "gt/clean.mkv"),
        ("eval pairs --csv scores --report", "scores"),
    ],
)
@in_one_folder
@given(spelling=spellings, upper=st.booleans())
def test_two_outputs_never_share_a_place(cli, world, line, name, spelling, upper):
    before = snapshot()
    cli(line, spelled(name.upper() if upper else name, spelling), "--overwrite").assert_refused(2)
    assert snapshot() == before


def test_a_detour_makes_no_folders_and_a_named_file_can_be_replaced(cli, photos):
    before = snapshot()
    cli(f"{SNOW} photos/0.png new/../photos/1.png --overwrite --strength 0").assert_ok()
    assert snapshot() == before | {Path("photos/1.png"): before[Path("photos/0.png")]}


@pytest.mark.parametrize(
    ("names", "stream", "mode"), [("- photos/0.png", "stdin", "rb"), ("photos/0.png -", "stdout", "ab")]
)
def test_a_redirected_file_is_known_for_what_it_is(cli, photos, names, stream, mode):
    before = snapshot()
    with Path("photos/0.png").open(mode) as file:
        command = [*COMMAND, *f"{SNOW} {names} --overwrite".split()]
        finished = subprocess.run(command, stderr=subprocess.PIPE, text=True, **{stream: file})
    assert (finished.returncode, "is an input" in finished.stderr, snapshot()) == (2, True, before)


@pytest.fixture(params=["hard links", "FAT"])
def disk(request, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    for name in ("link", "chmod", "fchmod") if request.param == "FAT" else ():
        monkeypatch.setattr(os, name, refuse)


@pytest.mark.parametrize(("skip_existing", "status"), [(False, "failed"), (True, "skipped")])
def test_an_output_that_appears_meanwhile_is_kept(cli, photos, disk, skip_existing, status):
    still_clip("photos/clip.mkv")
    jobs = plan_jobs([photos], "out", skip_existing=skip_existing)
    for name in ("1.png", "clip.mkv"):
        write_bytes(Path("out", name), b"another run's")
    outcomes = list(run_jobs(Restorer("snow"), jobs))
    assert [outcome.status for outcome in outcomes] == ["done", status, "done", status]
    assert [data[:4] for _, data in sorted(snapshot("out").items())] == [b"\x89PNG", b"anot"] * 2


@pytest.mark.parametrize("is_new", [False, True])
def test_a_folder_that_fills_meanwhile_is_kept(cli, disk, is_new):
    if not is_new:
        write_bytes(Path("out/a"), b"old")
    with (
        pytest.raises(WeatherfixError, match="already exists"),
        atomic_folder(Guard([], True).folder(Path("out"))) as draft,
    ):
        for name in "ab":
            write_bytes(draft / name, b"new")
        write_bytes(Path("out/b"), b"another run's")
    assert snapshot("out") == {Path("out/b"): b"another run's"} | ({} if is_new else {Path("out/a"): b"old"})


def test_a_pair_folder_is_replaced_despite_a_killed_runs_draft(cli, disk):
    still_clip("clip.mkv")
    cli("build-gt clip.mkv --frames 1").assert_ok()
    write_bytes(Path("clip_gt/.weatherfix-0123456789ab.part/input/clip-00003.png"), b"half")
    cli("build-gt clip.mkv --frames 2 --overwrite").assert_ok()
    assert [path.name for path in Path("clip_gt/input").iterdir()] == ["clip-00002.png"]


@pytest.mark.parametrize("pairs", [{}, {"pairs": None}, {"pairs": [{}]}, {"pairs": ["0"]}])
def test_a_damaged_manifest_vouches_for_no_file(cli, photos, pairs):
    cli("synth --kind snow photos pairs").assert_ok()
    Path("pairs/manifest.json").write_text(json.dumps({"format": "weatherfix-pairs", "version": 1} | pairs))
    cli("synth --kind snow photos pairs --overwrite").assert_refused(1, "would be lost")
    cli("eval pairs").assert_ok()


def test_the_guard_needs_neither_torch_nor_pyav():
    program = "import sys, derain_cli.media.atomic; sys.exit(bool({'torch', 'av', 'typer'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
