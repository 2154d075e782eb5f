"""Whatever a folder holds, `restore` names what it leaves out and goes on."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

SNOW = "restore --kind snow"


def statuses(finished):
    return {Path(row["input"]).name: row["status"] for row in map(json.loads, finished.out.splitlines())}


@pytest.mark.parametrize("as_glob", [False, True])
def test_media_that_cannot_be_read_is_named_and_counted(cli, photos, as_glob):
    for name, head in (("a.NEF", b"II*\0"), ("b.braw", b"DHAV"), ("notes.txt", b"snow"), ("._a.NEF", b"")):
        (photos / name).write_bytes(head)
    finished = cli(f"{SNOW} --json", *(sorted(photos.iterdir()) if as_glob else [photos]), "out").assert_ok()
    assert statuses(finished) == {f"{n}.png": "done" for n in range(3)} | dict.fromkeys(
        ["a.NEF", "b.braw"], "unsupported"
    )
    assert all(words in finished.err for words in ("a.NEF: is a camera raw", "b.braw: ", "3 restored", "2 unsupported"))


def test_a_folder_with_nothing_that_can_be_read_fails(cli, photos):
    Path("raw").mkdir()
    shutil.copy(photos / "0.png", "raw/IMG_1")
    cli(f"{SNOW} raw out").assert_refused(1, "IMG_1", "rename")


@pytest.fixture
def closed_folder(photos, monkeypatch):
    """Root reads a folder of mode 0, so the refusal is played."""

    def refusing(list_folder):
        def listed(path="."):
            if not isinstance(path, int) and Path(path).name == "closed":
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return list_folder(path)

        return listed

    (photos / "closed").mkdir()
    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))


def test_entries_that_cannot_be_opened_are_reported_and_the_rest_go_on(cli, photos, closed_folder):
    os.mkfifo(photos / "p.jpg")
    os.mkfifo(photos / "log")
    for name, target in (("loop", "loop"), ("loop.mp4", "loop.mp4"), ("gone.jpg", "x"), ("latest", "x"), ("up", "..")):
        (photos / name).symlink_to(target)
    finished = cli(f"{SNOW} photos out --recursive --json")
    failed = ["closed", "p.jpg", "loop", "loop.mp4", "gone.jpg"]
    assert statuses(finished) == {f"{n}.png": "done" for n in range(3)} | dict.fromkeys(failed, "failed")
    assert finished.status == 1 and all(f"error: photos/{name}: " in finished.err for name in failed)


@pytest.mark.parametrize(
    "line", ["synth --kind snow photos out", "eval photos", "train sgan --clean photos", "build-gt photos/p.jpg"]
)
def test_a_pipe_in_a_data_set_is_an_error_not_a_wait(cli, photos, line):
    os.mkfifo(photos / "p.jpg")
    cli(line).assert_refused(1, "p.jpg", "pipe")
