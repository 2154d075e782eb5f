"""A folder of photos is one clip."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import photo, snapshot, weathered

from derain_cli import Restorer, restore_files
from derain_cli.media.atomic import write_bytes
from derain_cli.media.encoding import encode
from derain_cli.media.images import decode_picture, read_rgb, write_rgb
from derain_cli.media.picture import Picture
from derain_cli.media.video_reader import VideoReader
from derain_cli.restore.files import run_jobs
from derain_cli.restore.jobs import plan_jobs
from derain_cli.restore.treatment import Treatment

SEQUENCE = "restore --kind snow --sequence"


def grey_photos(folder, levels):
    for name, level in levels.items():
        write_rgb(Path(folder, f"{name}.png"), np.full((16, 16, 3), level, np.uint8))


def levels_in(folder):
    return {path.stem: int(read_rgb(path)[0, 0, 0]) for path in Path(folder).glob("*.png")}


@pytest.fixture
def echo(monkeypatch):
    """A model that turns each frame into the one before it, and the first into black."""

    def clip(self, frames):
        last = None
        for rgb, _ in frames:
            yield np.zeros_like(rgb) if last is None else last
            last = rgb

    monkeypatch.setattr(Treatment, "clip", clip)


def test_photos_come_out_as_the_stream_restores_them(cli):
    frames = [weathered(photo(48, 64), seed=seed) for seed in range(11)]
    for index, rgb in enumerate(frames):
        write_rgb(Path(f"in/{index}.png"), rgb)
    outcomes = restore_files("in", "out", kind="snow", sequence=True)
    for outcome, expected in zip(outcomes, Restorer("snow").stream(frames), strict=True):
        assert np.array_equal(read_rgb(outcome.output), expected)


def test_each_folder_is_a_clip_in_natural_order(cli, echo):
    grey_photos("in", {"a2": 20, "a10": 30, "z": 40})
    grey_photos("in/m", {"1": 50, "2": 60})
    rows = cli(f"{SEQUENCE} in out --recursive --json").assert_ok().out.splitlines()
    assert (levels_in("out"), levels_in("out/m")) == ({"a2": 0, "a10": 20, "z": 30}, {"1": 0, "2": 50})
    assert [json.loads(row)["changed"] for row in rows] == [20, 10, 10, 50, 10]
    shares = [plan_jobs([Path("in")], "new", recursive=True, sequence=True, share=(rank, 2)) for rank in (0, 1)]
    assert [len(plan.jobs) for plan in shares] == [3, 2]


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("no"), lambda path: path.symlink_to("nowhere")])
def test_a_bad_photo_is_reported_and_the_rest_go_on(cli, echo, spoil):
    grey_photos("in", {"8": 10, "10": 30})
    for name in ("1", "9", "11"):
        spoil(Path(f"in/{name}.png"))
    finished = cli(f"{SEQUENCE} in out")
    assert (finished.status, levels_in("out")) == (1, {"8": 0, "10": 10})
    assert "in/9.png" in finished.err and "2 restored, 0 skipped, 3 failed" in finished.err


def test_skipped_photos_are_still_neighbours(cli, echo):
    grey_photos("in", {"1": 10, "2": 20, "3": 30})
    grey_photos("out", {"1": 99, "3": 99})
    assert "1 restored, 2 skipped" in cli(f"{SEQUENCE} in out --skip-existing").assert_ok().err
    assert levels_in("out") == {"1": 99, "2": 10, "3": 99}


def test_a_model_that_fails_fails_each_photo_that_is_left(cli, monkeypatch):
    def clip(self, frames):
        yield next(frames)[0]
        raise MemoryError

    monkeypatch.setattr(Treatment, "clip", clip)
    grey_photos("in", dict.fromkeys("123456", 10))
    outcomes = restore_files("in", "out", kind="snow", sequence=True)
    assert [outcome.status for outcome in outcomes] == ["done"] + ["failed"] * 5


def test_photos_are_written_while_later_ones_are_unread(cli, echo):
    grey_photos("in", dict.fromkeys(range(20), 10))
    rates = []
    jobs = plan_jobs([Path("in")], "out", sequence=True)
    outcomes = run_jobs(Restorer("snow"), jobs, lambda share, rate: rates.append(rate))
    next(outcomes)
    grey_photos("late", {"18": 77})
    Path("late/18.png").replace("in/18.png")
    list(outcomes)
    assert levels_in("out")["19"] == 77
    assert len(rates) == 20 and min(rates) > 0


@pytest.mark.parametrize("model", ["temporal", "sgan"])
def test_depth_alpha_metadata_and_size_stay_each_photos_own(cli, model):
    deep = Picture(photo(32, 48).astype(np.uint16) * 250, alpha=np.full((32, 48), 999, np.uint16), xmp=b"<x/>")
    write_bytes(Path("in/1.png"), encode(deep, "PNG")[0])
    write_rgb(Path("in/2.jpg"), photo(32, 48))
    write_rgb(Path("in/3.png"), photo(71, 33))
    cli(f"{SEQUENCE} in out --model {model} --format tif --compare both.mp4").assert_ok()
    first, second, third = (decode_picture(Path(f"out/{n}.tif").read_bytes(), n) for n in "123")
    assert (first.colour.dtype, first.alpha.max(), first.xmp) == (np.uint16, 999, b"<x/>")
    assert (second.colour.dtype, third.colour.shape) == (np.uint8, (71, 33, 3))
    assert VideoReader(Path("both.mp4")).frame_count == 3


def test_the_comparison_has_before_left_of_after(cli, echo):
    grey_photos("in", {"1": 100, "2": 200})
    cli(f"{SEQUENCE} in out --compare both.mp4").assert_ok()
    seen = [frame.rgb()[8, [4, -4], 1] for frame in VideoReader(Path("both.mp4")).frames()]
    assert np.allclose(seen, [[100, 0], [200, 100]], atol=6)
    before = snapshot()
    cli(f"{SEQUENCE} in again --compare both.mp4").assert_refused(1, "both.mp4: already exists")
    assert snapshot() == before


def test_a_comparison_that_cannot_be_written_costs_no_photo(cli, echo):
    grey_photos("in", {"1": 100, "2": 200})
    Path("file").touch()
    finished = cli(f"{SEQUENCE} in out --compare file/both.mp4")
    assert (finished.status, len(levels_in("out"))) == (1, 2) and "both.mp4: cannot be written" in finished.err


def test_a_private_photo_keeps_its_neighbours_outputs_private(cli, echo):
    grey_photos("in", {"1": 100, "2": 200})
    Path("in/1.png").chmod(0o600)
    cli(f"{SEQUENCE} in out").assert_ok()
    assert Path("out/2.png").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("names", ["photos/0.png out.png", "- out.png", "photos out --sequence"])
def test_photos_need_neither_torch_nor_pyav(cli, photos, names):
    program = "import sys, derain_cli.cli as c; sys.exit(c.run(sys.argv[1:]) or {'torch', 'av'} & {*sys.modules} or 0)"
    command = [sys.executable, "-c", program, *f"restore --kind snow --device cpu {names}".split()]
    subprocess.run(command, input=(photos / "0.png").read_bytes(), check=True)
