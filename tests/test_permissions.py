"""An output is never more open than its inputs. These tests read modes, which holds for root too."""

import os
import stat
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, TINY, still_clip

SNOW = "restore --kind snow"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(
    "line",
    [
        "restore --model rcdnet photos/1.png out/a.png --compare out/both.png --explain out/why",
        f"{SNOW} clip.mkv out/a.mp4",
        "build-gt clip.mkv --out out/pairs --video out/a.mkv",
        "synth --kind snow photos out/pairs",
        "eval photos --targets photos --kind snow --csv out/a.csv --report out/a.html",
        f"train sgan {TINY} --steps 2 --out out/run",
    ],
)
@pytest.mark.parametrize(("given", "of_folders"), [(0o600, 0o700), (0o644, 0o755)])
def test_all_that_comes_of_an_input_has_its_mode(cli, photos, short_validation, monkeypatch, line, given, of_folders):
    still_clip("clip.mkv")
    for name in ("photos/1.png", "clip.mkv"):
        Path(name).chmod(given)
    drafts = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: drafts.add(stat.S_IMODE(os.fstat(descriptor).st_mode)))
    cli(line).assert_ok()
    written = list(Path("out").rglob("*"))
    assert {mode(path) for path in written if path.is_file()} == drafts == {given}
    assert {mode(path) for path in written if path.is_dir()} <= {of_folders}


def test_each_file_of_a_batch_follows_its_own_input_and_the_umask(cli, photos):
    for name, given in (("0.png", 0o400), ("1.png", 0o640), ("2.png", 0o777)):
        (photos / name).chmod(given)
    cli(f"{SNOW} photos out").assert_ok()
    assert [mode(f"out/{name}") for name in ("", "0.png", "1.png", "2.png")] == [0o755, 0o600, 0o640, 0o644]


def test_a_private_folder_stays_private(cli, photos):
    photos.chmod(0o700)
    cli(f"{SNOW} photos out").assert_ok()
    assert (mode("out"), mode("out/0.png")) == (0o700, 0o600)


@pytest.mark.parametrize(("source", "old"), [(0o600, 0o666), (0o644, 0o600)])
def test_replacing_opens_up_neither_the_input_nor_the_old_output(cli, photos, source, old):
    (photos / "0.png").chmod(source)
    (photos / "1.png").chmod(old)
    cli(f"{SNOW} photos/0.png photos/1.png --overwrite").assert_ok()
    assert mode("photos/1.png") == 0o600


def test_one_groups_rights_do_not_pass_to_another(cli, photos):
    others = [os.getegid() + 1] if os.geteuid() == 0 else set(os.getgroups()) - {photos.stat().st_gid}
    if not others:
        pytest.skip("this user is in one group only")
    os.chown("photos/0.png", -1, min(others))
    (photos / "0.png").chmod(0o640)
    cli(f"{SNOW} photos/0.png out.png").assert_ok()
    assert mode("out.png") == 0o600


def test_a_private_file_on_stdin_gives_a_private_output(cli, photos):
    (photos / "0.png").chmod(0o600)
    with (photos / "0.png").open("rb") as file:
        subprocess.run([*COMMAND, *SNOW.split(), "-", "out.png"], stdin=file, check=True)
    assert mode("out.png") == 0o600
