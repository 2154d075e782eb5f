"""A video without weather keeps its own picture data wherever its output can hold it."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ffmpeg, snapshot
from test_auto import is_copy
from test_video_sound import beep_times, beeps, clip
from test_videos import picture_facts, timestamps

from derain_cli import Verdict, restore_files
from derain_cli.restore.lineup import Lineup

H264 = "-c:v libx264 -pix_fmt yuv420p"


@pytest.fixture(autouse=True)
def clear_skies(monkeypatch):
    monkeypatch.setattr(Lineup, "detect", lambda self, rgb: Verdict((1, 0, 0)))


def pixels(path):
    return ffmpeg(f"-i {path} -fps_mode passthrough -f rawvideo -").stdout


def from_zero(path):
    times = np.array(timestamps(path))
    return list(times - times[0])


def outputs(finished):
    return [(row["output"], row["status"]) for row in map(json.loads, finished.assert_ok().out.splitlines())]


@pytest.fixture
def old(cli):
    Path("in").mkdir()
    ffmpeg(f"{clip(0.2)} in/a.wmv")


def test_a_format_that_is_only_read_is_copied_under_its_own_name(cli, old):
    copy = str(Path("out/a.wmv"))
    assert outputs(cli("restore in out --json --dry-run")) == [(copy, "done")]
    assert outputs(cli("restore in out --json")) == [(copy, "done")]
    assert is_copy("in/a.wmv", copy) and list(snapshot("out")) == [Path(copy)]
    for kind in ("auto", "snow"):
        assert outputs(cli(f"restore in out --json --skip-existing --kind {kind}")) == [(copy, "skipped")]
        cli(f"restore in out --kind {kind}").assert_refused(1, "a.wmv: already exists")
    assert f"the older {copy} stays" in cli("restore in out --kind snow --overwrite").assert_ok().err
    assert is_copy("in/a.wmv", copy) and len(timestamps("out/a.mkv")) == 5


def test_its_own_name_is_guarded(cli, old):
    cli("restore in out --report out/a.wmv/page.html").assert_refused(2, "overlap")
    source = Path("in/a.wmv").read_bytes()
    assert outputs(cli("restore in/a.wmv in/ --json --overwrite")) == [(str(Path("in/a.mkv")), "done")]
    assert Path("in/a.wmv").read_bytes() == source


@pytest.mark.parametrize(
    ("options", "source", "output"),
    [
        (f"{H264} -vf setsar=2", "in.mov", "out.mp4"),
        (H264, "in.mkv", "out.m2ts"),
        ("-c:v libx265 -pix_fmt yuv420p10le", "in.ts", "out.mov"),
        ("-c:v mpeg2video -bf 2", "in.mpg", "out.mkv"),
        (H264, "in.mp4", "-"),
    ],
)
def test_the_picture_data_moves_to_another_container(cli, monkeypatch, options, source, output):
    ffmpeg(f"{clip()} {beeps()} {options} {source}")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO()))
    (outcome,) = restore_files(source, output)
    if output == "-":
        Path(output := "piped.mkv").write_bytes(sys.stdout.buffer.getvalue())
    assert (outcome.status, outcome.changed) == ("done", 0) and "encoded again" not in str(outcome.notes)
    assert pixels(output) == pixels(source) and picture_facts(output) == picture_facts(source)
    assert from_zero(output) == pytest.approx(from_zero(source), abs=1e-3)
    assert beep_times(output) == pytest.approx(beep_times(source), abs=0.01)
    assert "265" not in options or b"hvc1" in Path(output).read_bytes()


@pytest.mark.parametrize(
    ("cut", "source", "output"),
    [
        ("", "in.mp4", "out.webm"),
        ("-display_rotation 90", "in.mp4", "out.ts"),
        ("-ss 0.3", "in.mp4", "out.mkv"),  # by an edit list
        ("", "in.h264", "out.mp4"),  # whose frames are stored out of turn, without times
    ],
)
def test_what_would_play_differently_is_encoded_with_a_note(cli, cut, source, output):
    ffmpeg(f"{clip()} {H264} whole.mp4")
    ffmpeg(f"{cut} -i whole.mp4 -c copy {source}")
    before = set(snapshot())
    assert "encoded again because its new container" in cli(f"restore {source} {output}").assert_ok().err
    assert set(snapshot()) - before == {Path(output)}
    shown, written = (np.frombuffer(pixels(name), np.uint8).astype(int) for name in (source, output))
    assert np.abs(shown - written).mean() < 3


@pytest.mark.parametrize(("output", "is_kept"), [("out.mp4", True), ("out.mov", False)])
def test_dolby_vision_is_kept_or_named(cli, data, output, is_kept):
    (phone,) = (data / "formats" / "video").glob("*dolbyvision.MOV")
    source = Path("in.mov" if is_kept else "in.mp4")
    source.write_bytes(phone.read_bytes().replace(b"edts", b"free"))  # its edit list hides the last frame
    notes = cli(f"restore {source} {output}").assert_ok().err
    assert "encoded again" not in notes
    assert (b"dvvC" in Path(output).read_bytes()) == is_kept == ("Dolby Vision" not in notes)
