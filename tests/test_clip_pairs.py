"""`eval` and `synth` on videos and folders of frames."""

import json
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import ffmpeg, photo, snapshot, weathered, write_clip

from derain_cli import Restorer, psnr
from derain_cli.media.clips import open_clip
from derain_cli.media.images import write_rgb


def write(name, frames):
    """A video, or a folder whose names sort wrongly as text."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".mkv"):
        return write_clip(name, frames)
    for index, frame in enumerate(frames):
        write_rgb(Path(name, f"{index + 9}.png"), frame)


def flat(*levels, side=16):
    return [np.full((side, side, 3), level, np.uint8) for level in levels]


def read(name):
    return np.array(list(open_clip(Path(name)).pictures()))


def rows(finished):
    return [json.loads(line) for line in finished.assert_ok().out.splitlines()]


def decibels(*errors):
    return np.mean(20 * np.log10(255 / np.array(errors)))


@pytest.mark.parametrize(
    ("source", "target", "tool", "line"),
    [
        ("d/input/a.mkv", "d/target/a.mkv", "t/a.mkv", "d --restored t"),
        ("d/Snow/a.mkv", "d/Gt/a.mkv", "other.mkv", "d --restored other.mkv"),
        ("d/rainy/rain-1.mkv", "d/norain-1.mkv", "t/rain-1.mkv", "d --restored t"),
        ("a.mkv", "b.mkv", "c.mkv", "a.mkv --targets b.mkv --restored c.mkv"),
        ("d/input", "d/target", "t", "d --restored t --sequence"),
        ("d/input/a.1", "d/target/a.1", "t/a.1.mkv", "d --restored t --sequence"),
        ("a", "b.mkv", "c", "a --targets b.mkv --restored c --sequence"),
    ],
)
def test_clips_are_paired_and_scored_frame_by_frame(cli, source, target, tool, line):
    write(source, flat(11, 54, 92))
    write(target, flat(10, 50, 90))
    write(tool, flat(13, 53, 93))
    unprocessed, steady = rows(cli(f"eval {line} --channel rgb --json"))
    assert [unprocessed[key] for key in ("frames", "psnr", "flicker")] == pytest.approx(
        [3, decibels(1, 4, 2), 2.5], 1e-4
    )
    assert [steady["psnr"], steady["flicker"]] == pytest.approx([decibels(3), 0], abs=1e-3)


def test_each_clip_counts_once_whatever_its_length(cli):
    for name, levels in (("long", [1, 3, 1, 3]), ("one", [20])):
        write(f"d/input/{name}", flat(*levels))
        write(f"d/target/{name}", flat(*[0] * len(levels)))
    table = cli("eval d --sequence --channel rgb --csv rows.csv").assert_ok().out
    assert f" {(decibels(1, 3) + decibels(20)) / 2:.2f} " in table
    assert " 2.00 (of 1) " in table
    assert Path("rows.csv").read_text().splitlines()[0] == "image,method,frames,psnr,ssim,flicker,seconds"
    assert rows(cli("eval d --sequence --json"))[0]["flicker"] == pytest.approx(2 * 219 / 255, abs=1e-3)


def test_kind_alone_scores_what_restore_would_use(cli):
    clean = [photo(48, 64)] * 6
    snowy = [weathered(frame, seed=seed) for seed, frame in enumerate(clean)]
    write("d/input/a.mkv", snowy)
    write("d/target/a.mkv", clean)
    for option, method, restorer in [
        ("--kind snow", "temporal", Restorer("snow")),
        ("--model sgan", "sgan", Restorer(model="sgan")),
    ]:
        row = rows(cli(f"eval d {option} --json"))[1]
        assert row["method"] == method
        assert row["psnr"] == pytest.approx(np.mean(list(map(psnr, restorer.stream(snowy), clean))))


def test_the_report_shows_a_clips_worst_frame(cli):
    for name, levels in (("a.mkv", [5, 5, 5]), ("b.mkv", [0, 0, 0]), ("c.mkv", [1, 50, 1])):
        write(name, flat(*levels))
    cli("eval a.mkv --targets b.mkv --restored c.mkv --report page.html").assert_ok()
    assert "a.mkv, frame 1, c.mkv: psnr worse by 20.00" in Path("page.html").read_text()


def test_memory_does_not_grow_with_a_clip(cli):
    peaks = []
    for count in (4, 4, 60):  # the first run loads modules
        write(f"{count}.mkv", flat(*range(count), side=200))
        tracemalloc.start()
        cli(f"eval {count}.mkv --targets {count}.mkv --restored {count}.mkv").assert_ok()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 10 * 200 * 200 * 3


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("eval a.mkv --targets short.mkv", 1, ["a.mkv has 3", "short.mkv: has 2 frames"]),
        ("eval a.mkv --targets a.mkv --restored large.mkv", 1, ["a.mkv is 16×16", "large.mkv: is 20×20"]),
        ("eval frames --sequence --targets short.mkv", 1, ["frames has 3", "short.mkv"]),
        ("eval uneven --sequence", 1, ["10.png: is 20×20", "9.png is 16×16"]),
        ("eval a.mkv --targets frames", 2, ["frames", "pass --sequence"]),
        ("eval a.mkv --sequence", 2, ["drop --sequence"]),
        ("eval a.mkv --side-by-side input-left", 2, ["drop --side-by-side"]),
        ("eval missing.mkv", 1, ["missing.mkv", "No such file"]),
        ("eval nested --sequence", 1, ["nested/inner", "its own folder"]),
        ("synth --kind rain a.mkv out --sequence", 2, ["drop --sequence"]),
        ("synth --kind rain uneven out --sequence", 1, ["10.png: is 20×20"]),
    ],
)
def test_a_misfit_is_named(cli, line, status, words):
    for name in ("a.mkv", "frames", "nested", "nested/inner"):
        write(name, flat(1, 2, 3))
    write("short.mkv", flat(1, 2))
    write("large.mkv", flat(1, 2, 3, side=20))
    write("uneven", flat(1) + flat(1, side=20))
    before = snapshot()
    cli(line).assert_refused(status, *words)
    assert snapshot() == before


def test_videos_among_photos_are_said_to_be_left_out(cli, photos):
    write("photos/a.mkv", flat(1, 2))
    assert "left out" in cli("synth --kind snow photos pairs").assert_ok().err
    assert "3 pairs (videos in photos are left out" in cli("eval photos --targets photos").assert_ok().out


@pytest.mark.parametrize("kind", ["snow", "rain"])
def test_synth_keeps_the_clean_frames_exactly_and_its_weather_moves(cli, kind):
    write("still.mkv", [photo(49, 65)] * 5)
    ffmpeg("-r 12 -i still.mkv -pix_fmt yuv444p clean.mp4")
    write("frames/clean", read("clean.mp4"))
    cli(f"synth --kind {kind} clean.mp4 videos").assert_ok()
    cli(f"synth --kind {kind} frames folders --sequence").assert_ok()
    weathered_frames = read("videos/input/clean.mkv")
    assert np.array_equal(read("videos/target/clean.mkv"), read("clean.mp4"))
    assert np.array_equal(read("folders/target/clean"), read("clean.mp4"))
    assert np.array_equal(read("folders/input/clean"), weathered_frames)
    assert b" 12 fps" in ffmpeg("-i videos/input/clean.mkv -f null -").stderr
    (video,), (folder,) = rows(cli("eval videos --json")), rows(cli("eval folders --sequence --json"))
    assert video["flicker"] == folder["flicker"] > 0.2


def test_synth_lights_the_weather_of_every_frame_alike(cli, monkeypatch):
    opacity = np.random.default_rng(0).random((16, 16), np.float32)
    monkeypatch.setattr("derain_cli.weather.synth.falling_weather", lambda *_: lambda time: opacity)
    write("frames", flat(*[60] * 5))
    cli("synth --kind snow frames pairs --sequence").assert_ok()
    assert len(np.unique(read("pairs/input/frames"), axis=0)) == 1


def test_each_kind_of_pair_folder_replaces_the_one_before(cli):
    shutil.copytree(Path(__file__).parent / "released/version-1/pairs", "pairs")
    cli("eval pairs").assert_ok()
    write("a.mkv", flat(1, 2))
    write("b", flat(1, 2))
    for source, option, count in (("a.mkv", "", 1), ("b", "--sequence", 1), ("b", "", 2)):
        cli(f"synth --kind snow {source} pairs {option} --overwrite").assert_ok()
        assert len(rows(cli(f"eval pairs {option} --json"))) == count


def test_a_folder_of_frames_needs_neither_torch_nor_pyav(photos):
    program = f"""
import pathlib, sys
from derain_cli.media.clips import open_clip
assert len(list(open_clip(pathlib.Path({str(photos)!r})).pictures())) == 3
assert not {{"torch", "av"}} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", program], check=True)
