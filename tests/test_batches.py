import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, ffmpeg, photo, torchrun, weathered

from derain_cli.media.images import decode_picture, write_rgb

SNOW = "restore --kind snow"


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_a_tree_is_mirrored_and_a_bad_file_does_not_stop_it(cli, photos):
    write_rgb(photos / "sub/[bold] 雪: 1.JPG", photo(20, 30))
    shutil.copy(photos / "0.png", photos / "really-png.jpg")
    ffmpeg("-f lavfi -i testsrc=s=64x48:d=0.2 -pix_fmt yuv420p photos/clip.MP4")
    for name in (".DS_Store", "._0.png", "Thumbs.db", "[red]bad\x1b.jpg"):
        (photos / name).write_text("not a picture")
    finished = cli(f"{SNOW} photos out --recursive --json")
    records = {Path(record["input"]).name: record for record in map(json.loads, finished.out.splitlines())}
    assert finished.status == 1
    assert tree("out") == ["0.png", "1.png", "2.png", "clip.MP4", "really-png.jpg", "sub/[bold] 雪: 1.JPG"]
    assert Path("out/really-png.jpg").read_bytes().startswith(b"\xff\xd8")
    assert [name for name, record in records.items() if record["status"] != "done"] == ["[red]bad\x1b.jpg"]
    assert records["0.png"]["seconds"] > 0 and records["0.png"]["changed"] >= 0
    assert r"[red]bad\x1b.jpg: is not a JPEG" in finished.err and "\x1b" not in finished.err


def test_existing_outputs_stop_the_run_before_any_work(cli, photos):
    Path("out").mkdir()
    Path("out/2.png").write_text("mine")
    cli(f"{SNOW} photos out").assert_refused(1, "out/2.png", "--skip-existing", "--overwrite")
    assert tree("out") == ["2.png"]
    assert cli(f"{SNOW} photos out --skip-existing --quiet").assert_ok().err == ""
    assert (len(tree("out")), Path("out/2.png").read_text()) == (3, "mine")
    cli(f"{SNOW} photos out --overwrite").assert_ok()
    assert Path("out/2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("photos/0.png photos/1.png", 1, "already exists"),
        ("photos/0.png photos/1.png photos/2.png --overwrite", 2, "need a folder"),
        ("photos/0.png photos/0.png --overwrite", 2, "is an input"),
        ("photos/0.png link.png --overwrite", 2, "is an input"),
        ("photos photos --overwrite", 2, "is an input"),
        ("photos/0.png other/0.png out", 2, "would both become"),
        ("other out --format webp", 2, "would both become"),
        ("photos/0.png out.png --compare photos/0.png --overwrite", 2, "--compare"),
        ("photos/0.png out.png --compare out.png", 2, "--compare"),
        ("photos out --compare both.png", 2, "one photo"),
        ("photos/0.png out.xyz", 2, "photo format"),
        ("photos/0.png out.png --format jpg", 2, "--format"),
        ("photos/0.png out.png --strength 2", 2, "--strength"),
        ("photos/0.png out.png --strength nan", 2, "strength"),
        ("photos/0.png out.png --model rgan", 2, "removes rain"),
        ("photos/0.png out.png --model nothing", 1, "no such weights"),
        ("photos/0.png out.png --model photos/1.png", 1, "not a weights file"),
        ("photos/0.png out.png --device cuda:99", 1, "not available"),
        ("photos/0.png photos/1.png/out.png", 1, "cannot be written"),
        ("missing.jpg out.png", 1, "missing.jpg: No such file"),
        ("empty.jpg out.png", 1, "empty.jpg: is empty"),
    ],
)
def test_refusals_are_one_line_and_change_nothing(cli, photos, line, status, cause):
    write_rgb(Path("other/0.png"), photo(8, 8))
    write_rgb(Path("other/0.jpg"), photo(8, 8))
    Path("link.png").symlink_to("photos/0.png")
    Path("empty.jpg").touch()
    before = {name: Path(name).read_bytes() for name in tree(".")}
    cli(f"{SNOW} {line}").assert_refused(status, cause)
    assert {name: Path(name).read_bytes() for name in tree(".")} == before


def test_an_output_folder_inside_the_input_is_not_read_back(cli, photos):
    for _ in range(2):
        cli(f"{SNOW} photos photos/clean --recursive --overwrite").assert_ok()
    assert tree("photos/clean") == ["0.png", "1.png", "2.png"]


def test_a_pipe_is_never_replaced(cli, photos):
    os.mkfifo("pipe.png")
    cli(f"{SNOW} photos/0.png pipe.png --overwrite").assert_refused(1, "never replaced")
    assert Path("pipe.png").is_fifo()


def test_a_full_disk_leaves_the_old_output(cli, photos, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out.png").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    cli(f"{SNOW} photos/0.png out.png --overwrite").assert_refused(1, "out.png", "No space left")
    assert (sorted(map(str, Path().iterdir())), Path("out.png").read_text()) == (["out.png", "photos"], "old")


def test_an_image_passes_through_a_pipe(tmp_path):
    write_rgb(tmp_path / "in.jpg", weathered(photo(40, 50)))
    command = [*COMMAND, *SNOW.split(), "-", "-"]
    finished = subprocess.run(command, input=(tmp_path / "in.jpg").read_bytes(), capture_output=True)
    picture = decode_picture(finished.stdout, "stdout")
    assert (finished.returncode, finished.stderr, picture.format, picture.colour.shape) == (0, b"", "JPEG", (40, 50, 3))


def test_two_processes_share_the_files(cli, photos):
    records = map(json.loads, torchrun(f"{SNOW} photos out --json --device cpu").stdout.splitlines())
    assert sorted(Path(record["output"]).name for record in records) == tree("out") == tree("photos")


def test_the_example_script_resumes(cli, photos):
    script = Path(__file__).parents[1] / "examples/clean-folder.sh"
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for kind in (["snow"], []):
        subprocess.run([script, *kind, "photos", "out"], check=True, env=environment)
    statuses = [json.loads(line)["status"] for line in Path("out/weatherfix.jsonl").read_text().splitlines()]
    assert statuses == ["done"] * 3 + ["skipped"] * 3
