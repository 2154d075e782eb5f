"""By default each file is judged, and one without weather is left alone."""

import io
import json
import sys
import weakref
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from helpers import ffmpeg, photo, snapshot, weathered, write_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from derain_cli import Restorer, Verdict, restore_files
from derain_cli.media.clips import open_clip
from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.models.registry import REGISTRY
from derain_cli.restore import lineup
from derain_cli.restore.shot_verdicts import judge_shots, thumbnail_of

CHANCES = {"none": (0.96, 0.02, 0.02), "snow": (0.02, 0.96, 0.02), "rain": (0.02, 0.02, 0.96)}
CHANCES |= {"doubtful": (0.48, 0.5, 0.02), "likely": (0.3, 0.68, 0.02)}


def marked(mark, which=0, seed=1):
    """Every picture has flakes, so any model would change it. Its corner holds the stand-in detector's answer."""
    rgb = weathered(photo(48, 64, which), seed=seed)
    rgb[:8, :8] = np.multiply(CHANCES[mark], 250).round()
    return rgb


def shot(mark, count, which=0):
    scene, frames = photo(48, 64, which), []
    for rng in map(np.random.default_rng, range(count)):
        frames.append(rgb := scene.copy())
        rgb[rng.integers(48, size=20), rng.integers(64, size=20)] = 255
        rgb[:8, :8] = np.multiply(CHANCES[mark], 250).round()
    return frames


def read_mark(rgb):
    return Verdict(tuple((rgb[3, 3] / rgb[3, 3].sum()).tolist()))


@pytest.fixture
def judged(monkeypatch):
    """The stand-in detector, and the verdicts that it gave."""
    verdicts = []
    monkeypatch.setattr(lineup.Lineup, "detect", lambda self, rgb: verdicts.append(read_mark(rgb)) or read_mark(rgb))
    return verdicts


@pytest.fixture
def opened(monkeypatch):
    names, open_backend = [], lineup.open_backend
    monkeypatch.setattr(lineup, "open_backend", lambda name, *how: names.append(name) or open_backend(name, *how))
    return names


@pytest.fixture
def trip(cli, judged):
    for mark in ("none", "snow", "rain", "doubtful"):
        write_rgb(Path(f"trip/{mark}.png"), marked(mark))
    Image.fromarray(marked("none")).save("trip/clear.jpg", quality=80)
    Path("trip/misnamed.jpg").write_bytes(Path("trip/none.png").read_bytes())


def rows_of(finished):
    return {Path(row["input"]).stem: row for row in map(json.loads, finished.assert_ok().out.splitlines())}


def is_copy(source, output):
    return Path(source).read_bytes() == Path(output).read_bytes()


def frames_of(path):
    return list(open_clip(Path(path)).pictures())


def runs(values):
    return [(value, len(list(run))) for value, run in groupby(values)]


def kinds_of(frames):
    return runs(verdict.kind for _, verdict in judge_shots(frames, read_mark, thumbnail_of))


@pytest.mark.parametrize("option", ["", "--kind auto", "--model detector"])
def test_each_photo_gets_its_model_or_is_copied(cli, trip, judged, opened, option):
    finished = cli(f"restore trip out --json {option}")
    rows = rows_of(finished)
    assert (len(judged), sorted(opened)) == (6, ["rgan", "sgan"])
    assert finished.err == "2 restored, 4 left alone, 0 skipped, 0 failed\n"
    for kind in ("snow", "rain"):
        assert (rows[kind]["kind"], rows[kind]["confidence"]) == (kind, 0.96)
        assert np.array_equal(read_rgb(Path(f"out/{kind}.png")), Restorer(kind)(marked(kind)))
    for name in ("none.png", "doubtful.png", "clear.jpg", "misnamed.jpg"):
        assert is_copy(f"trip/{name}", f"out/{name}")
        assert (rows[Path(name).stem]["kind"], rows[Path(name).stem]["changed"]) == ("none", 0)


@pytest.mark.parametrize("option", ["--kind snow", "--model sgan"])
def test_a_named_weather_always_runs(cli, trip, option):
    row = rows_of(cli(f"restore trip/none.png out.png --json {option}"))["none"]
    assert (row["kind"], row["confidence"]) == ("snow", None) and row["changed"] > 0


def test_under_auto_a_named_model_serves_its_own_weather(cli, trip, opened):
    cli("restore trip out --kind auto --model rcdnet").assert_ok()
    assert sorted(opened) == ["rcdnet", "sgan"] and is_copy("trip/none.png", "out/none.png")


def test_a_clear_photo_loads_no_model_and_says_what_would_restore_it(cli, trip, opened, monkeypatch):
    assert "--kind snow" in cli("restore trip/clear.jpg out.jpg --strength 0 --compare both.png").assert_ok().err
    assert is_copy("trip/clear.jpg", "out.jpg") and read_rgb(Path("both.png")).shape == (48, 132, 3)
    cli("restore trip/clear.jpg out.jpg").assert_refused(1, "already exists")
    cli("restore trip/clear.jpg trip/clear.jpg --overwrite").assert_refused(2, "is an input")
    cli("restore trip/clear.jpg out.png").assert_ok()
    assert np.array_equal(read_rgb(Path("out.png")), read_rgb(Path("trip/clear.jpg")))
    cli("restore trip/clear.jpg out.jpg --quality 10 --overwrite").assert_ok()
    assert Path("out.jpg").stat().st_size < Path("trip/clear.jpg").stat().st_size
    cli("restore trip/misnamed.jpg new/ --format jpg").assert_ok()
    assert Image.open("new/misnamed.jpg").format == "JPEG"
    assert not opened


@pytest.mark.parametrize(("name", "source"), [("a.jpg", "a.jpg"), ("a.jpg", "-"), ("a.mkv", "a.mkv")])
def test_what_is_clear_reaches_stdout_byte_for_byte(cli, judged, monkeypatch, name, source):
    write_rgb(Path(name), marked("none")) if name == "a.jpg" else write_clip(name, shot("none", 5))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO()))
    assert [outcome.kind for outcome in restore_files(source, "-")] == ["none"]
    assert sys.stdout.buffer.getvalue() == Path(name).read_bytes()


@pytest.mark.parametrize("option", ["", "--sequence"])
def test_a_dry_run_prints_verdicts_and_writes_nothing(cli, trip, opened, option):
    write_clip("trip/clip.mkv", shot("none", 6) + shot("rain", 6, 2))
    Path("trip/bad.jpg").write_text("no")
    before = snapshot()
    finished = cli(f"restore trip out --dry-run {option}")
    assert (finished.status, snapshot(), opened) == (1, before, [])
    assert "rain   96%  trip/clip.mkv" in finished.out.splitlines() and len(finished.out.splitlines()) == 7
    assert option or "3 to restore, 4 to leave alone, 0 skipped, 1 failed" in finished.err


def test_python_judges_each_picture(judged):
    pictures = [marked(mark) for mark in ("snow", "none", "rain")]
    snow, clear, rain = Restorer().frames(pictures)
    assert np.array_equal(clear, pictures[1]) and not np.shares_memory(clear, pictures[1])
    assert np.array_equal([snow, rain], [Restorer("snow")(pictures[0]), Restorer("rain")(pictures[2])])
    assert Restorer("snow").detect(Image.fromarray(pictures[2])).kind == "rain"


@pytest.mark.parametrize("file", ["shipped_weights", "shipped_export"])
def test_a_detector_file_is_the_judge(cli, photos, opened, file):
    model = str(getattr(REGISTRY["detector"], file))
    rows = rows_of(cli("restore photos out --dry-run --json --model", model))
    assert opened == [model]
    assert rows["0"]["confidence"] == pytest.approx(Restorer().detect(photo(64, 80)).confidence, abs=0.02)


def test_eval_scores_the_detector_as_restore_would_use_it(cli, trip):
    rows = map(json.loads, cli("eval trip --targets trip --model detector --json").assert_ok().out.splitlines())
    assert Counter(row["psnr"] == 100 for row in rows if row["method"] == "detector") == {True: 4, False: 2}


@given(st.lists(st.tuples(st.sampled_from(["none", "snow", "rain"]), st.integers(1, 30)), max_size=3))
def test_each_shot_gets_its_own_verdict(shots):
    frames = [rgb for which, (mark, count) in enumerate(shots) for rgb in shot(mark, count, which)]
    assert kinds_of(frames) == runs(mark for mark, count in shots for _ in range(count))


def test_weather_is_followed_through_a_long_shot_without_flicker():
    (before, late), (during, _), (after, _) = kinds_of(shot("none", 100) + shot("snow", 100) + shot("none", 100))
    assert (before, during, after) == ("none", "snow", "none") and 100 <= late <= 148
    assert kinds_of(shot("likely", 30) + (shot("doubtful", 60) + shot("likely", 60)) * 2) == [("snow", 270)]
    assert kinds_of(shot("none", 20) + shot("snow", 10) + shot("none", 70)) == [("none", 100)]


def test_one_odd_frame_decides_nothing():
    assert kinds_of(shot("snow", 1) + shot("none", 20)) == [("none", 21)]
    assert kinds_of(shot("none", 9) + shot("likely", 1, 1) + shot("none", 9, 2)) == [("none", 19)]
    assert kinds_of(shot("snow", 9) + shot("doubtful", 1, 1) + shot("snow", 9, 2)) == [("snow", 19)]


def test_judging_holds_few_frames_and_samples_fewer(judged):
    made = []

    def camera():
        for rgb in shot("none", 5) * 60:
            made.append(weakref.ref(copy := rgb.copy()))
            yield copy

    for _ in Restorer().treatment.judged(camera(), np.asarray):
        assert sum(frame() is not None for frame in made) <= 15
    assert len(made) == 300 and len(judged) < 30


@pytest.mark.parametrize("way", ["file", "pipe", "sequence", "stream"])
def test_only_the_shots_with_weather_change(cli, judged, monkeypatch, way):
    shots = [shot("none", 15), shot("snow", 8, 1), shot("none", 5, 2), [marked("rain")]]
    frames = [rgb for each in shots for rgb in each]
    if way == "stream":
        restored = list(Restorer().stream(frames))
    elif way == "sequence":
        for index, rgb in enumerate(frames):
            write_rgb(Path(f"in/{index}.png"), rgb)
        outcomes = restore_files("in", "out", sequence=True)
        assert runs(outcome.kind for outcome in outcomes) == [("none", 15), ("snow", 8), ("none", 5), ("rain", 1)]
        restored = [read_rgb(outcome.output) for outcome in outcomes]
    else:
        write_clip("in.mkv", frames)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("in.mkv").read_bytes())))
        (outcome,) = restore_files("in.mkv" if way == "file" else "-", "out.mkv")
        assert (outcome.kind, outcome.confidence) == ("snow", 0.96)
        restored = frames_of("out.mkv")
    assert len(judged) <= 4 * 3 + 1
    expected = [*shots[0], *Restorer("snow").stream(shots[1]), *shots[2], Restorer("rain")(shots[3][0])]
    assert np.array_equal(restored, expected) and not np.array_equal(restored[15:23], shots[1])


@pytest.mark.parametrize("mark", ["snow", "rain", "none"])
def test_temporal_alone_hands_a_frozen_frame_to_the_model_for_its_weather(judged, mark):
    assert np.array_equal(list(Restorer(model="temporal").stream([marked(mark)] * 3)), [Restorer()(marked(mark))] * 3)


@pytest.mark.parametrize(
    ("line", "obstacle"),
    [
        ("out.mp4", None),
        ("out.m4v --start 0 --duration 60 --compare both.mp4", None),
        ("out.webm", "container"),
        ("out.mp4 --duration 0.2", "a part"),
        ("out.mp4 --quality 30", "--quality"),
    ],
)
def test_a_clear_video_is_copied_where_it_can_be(cli, judged, opened, line, obstacle):
    write_clip("in.mkv", shot("none", 20))
    ffmpeg("-i in.mkv -pix_fmt yuv420p in.mp4")
    row = rows_of(cli(f"restore in.mp4 {line} --json"))["in"]
    assert (row["kind"], row["changed"], opened) == ("none", 0, [])
    assert is_copy("in.mp4", row["output"]) == (obstacle is None) == (not row["notes"])
    assert obstacle is None or obstacle in row["notes"][0]
    assert "both" not in line or len(frames_of("both.mp4")) == 20


def test_a_damaged_clear_video_is_not_copied(cli, judged):
    write_clip("in.mkv", shot("none", 40))
    ffmpeg("-i in.mkv -pix_fmt yuv420p -crf 1 -movflags faststart in.mp4")
    data = Path("in.mp4").read_bytes()
    Path("in.mp4").write_bytes(data[:-1500] + bytes(1000) + data[-500:])
    cli("restore in.mp4 out.mp4").assert_refused(1, "in.mp4", "corrupt")
    assert not Path("out.mp4").exists()


def test_the_report_shows_every_file(cli, trip):
    write_clip("trip/clear.mkv", shot("none", 5))
    write_clip("trip/late.mkv", [*shot("none", 5), marked("snow", 2)])
    Path("trip/bad.jpg").write_text("no")
    write_rgb(Path("out/doubtful.png"), photo(8, 8))
    assert cli("restore trip out --skip-existing --report page.html").status == 1
    changed, alone, rest = Path("page.html").read_text().split("<h2")[1:]
    assert all(f"trip/{name}" in changed for name in ("snow.png", "rain.png", "late.mkv")) and "frame 5" in changed
    assert alone.count("<img") == alone.count("no weather") == 4
    assert "bad.jpg: is not a JPEG" in rest and "skipped" in rest
    assert len(list(Path("page_files").iterdir())) == 3 * 5 + 4
    cli("restore trip new --report page.html").assert_refused(1, "already exists")
    assert not Path("new").exists()
