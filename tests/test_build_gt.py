import json
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import ffmpeg, photo, write_clip
from hypothesis import given
from hypothesis import strategies as st

from derain_cli.ground_truth.band_pass import BandPass, filter_slices
from derain_cli.ground_truth.choice import Spread
from derain_cli.media.clips import open_clip
from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.media.pairs import find_pairs
from derain_cli.media.video_reader import VideoReader
from derain_cli.motion.median import temporal_median

HEIGHT, WIDTH = 180, 320


def shifted(picture, x, y):
    motion = np.array([[1, 0, x], [0, 1, y]], float)
    return cv2.warpAffine(picture, motion, (WIDTH, HEIGHT), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)


def scene(case, time):
    if case == "pan, then still":
        return scene("pan", time) if time < 30 else photo(HEIGHT, WIDTH, 1)
    if case == "still, then pan":
        return photo(HEIGHT, WIDTH, 1) if time < 16 else scene("pan", time - 16)
    picture = photo(HEIGHT, WIDTH, which=case == "cut" and time >= 17)
    if case == "flicker":
        return cv2.convertScaleAbs(picture, alpha=0.85 + 0.1 * np.sin(time / 3))
    if case == "drift":
        return shifted(picture, 2 * np.sin(time / 9), time / 20)
    if case == "pan":
        return shifted(picture, 3 * time, 0)
    if case == "shake":
        return shifted(picture // 3, *np.random.default_rng(time).normal(0, 4, 2))
    if case == "walker":
        picture[60:120, 20 + 2 * time : 60 + 2 * time] = photo(60, 40, 1) // 2
    if case == "car":
        picture[60:100, (left := 25 * time % 250) : left + 70] = (20, 30, 90)
    return picture


def snowy_clip(case, count=40, level=245):
    """Writes clip.mkv, and returns its frames with and without snow."""
    truths = [scene(case, time) for time in range(count)]
    return write_snowy(truths, level), truths


def write_snowy(truths, level=245):
    rng, frames = np.random.default_rng(0), []
    for truth in truths:
        mask = np.zeros((HEIGHT, WIDTH), np.float32)
        for x, y, radius in rng.integers((0, 0, 1), (WIDTH, HEIGHT, 4), (90, 3)).tolist():
            cv2.circle(mask, (x, y), radius, 0.8, cv2.FILLED)
        mask = cv2.GaussianBlur(mask, (0, 0), 0.8)[..., None]
        frames.append(
            (truth * (1 - mask) + level * mask + rng.normal(0, 1, truth.shape)).round().clip(0, 255).astype(np.uint8)
        )
    write_clip("clip.mkv", frames)
    return frames


def manifest(folder="clip_gt"):
    return json.loads(Path(folder, "manifest.json").read_text())["pairs"]


@pytest.mark.parametrize(
    ("case", "level", "least"),
    [
        ("still", 245, 58),
        ("still", 20, 58),
        ("still", 140, 58),
        ("flicker", 245, 52),
        ("drift", 245, 40),
        ("cut", 245, 50),
    ],
)
def test_targets_match_the_truth_and_inputs_are_untouched(cli, case, level, least):
    frames, truths = snowy_clip(case, level=level)
    cli("build-gt clip.mkv --frames 0,16,17,30").assert_ok()
    for record, pair in zip(manifest(), find_pairs(Path("clip_gt")), strict=True):
        picture, target = pair.read()
        assert np.array_equal(picture, frames[record["frame"]])
        assert cv2.PSNR(target, truths[record["frame"]]) >= least, record


@pytest.mark.parametrize(("case", "rows"), [("walker", slice(60, 120)), ("car", slice(60, 100))])
def test_what_moves_stays_in_place(cli, case, rows):
    frames, truths = snowy_clip(case)
    cli("build-gt clip.mkv --frames 0,16,17,30").assert_ok()
    for record, pair in zip(manifest(), find_pairs(Path("clip_gt")), strict=True):
        target, truth = pair.read()[1], truths[record["frame"]]
        wrong, under_snow = (cv2.absdiff(rgb, truth).max(axis=2) > 30 for rgb in (target, frames[record["frame"]]))
        assert (wrong & ~under_snow)[rows].mean() < 0.01
        assert wrong.sum() < under_snow.sum() / 4


@pytest.mark.parametrize("case", ["pan", "shake"])
def test_a_camera_that_cannot_be_followed_gives_pairs_from_the_model(cli, case):
    frames, truths = snowy_clip(case, count=30)
    assert "the temporal model cleaned them" in cli("build-gt clip.mkv --count 2").assert_ok().err
    assert [record["method"] for record in manifest()] == ["temporal"] * 2
    for record, pair in zip(manifest(), find_pairs(Path("clip_gt")), strict=True):
        (picture, target), truth = pair.read(), truths[record["frame"]]
        assert np.array_equal(picture, frames[record["frame"]])
        assert cv2.PSNR(target, truth) > cv2.PSNR(picture, truth) + 3
    assert has_red_caption("clip_gt")
    cli("build-gt clip.mkv --method paper --out paper").assert_refused(1, "camera", "tripod")


def has_red_caption(folder):
    red, green, _ = read_rgb(Path(folder, "contact-sheet.jpg"))[1, WIDTH + 10].tolist()
    return red > green + 100


@pytest.mark.parametrize("case", ["pan, then still", "still, then pan"])
def test_fitted_frames_come_first_and_no_frame_of_the_video_stays_snowy(cli, case):
    frames, truths = snowy_clip(case, count=46)
    cli("build-gt clip.mkv --count 4 --video clean.mkv").assert_ok()
    assert [record["method"] for record in manifest()] == ["robust"] * 4
    assert len({record["frame"] for record in manifest()}) == 4
    assert not has_red_caption("clip_gt")
    for frame, cleaned, truth in zip(frames, open_clip(Path("clean.mkv")).pictures(), truths, strict=True):
        assert cv2.PSNR(cleaned, truth) > cv2.PSNR(frame, truth) + 3
    cli("build-gt clip.mkv --frames 2,43 --out named").assert_ok()
    methods = {record["frame"]: record["method"] for record in manifest("named")}
    assert [methods[2], methods[43]] == ["temporal", "robust"][:: 1 if case.startswith("pan") else -1]


def test_the_papers_method_never_calls_on_the_model(cli):
    frames, _ = snowy_clip("still, then pan", count=46)
    assert "unchanged" in cli("build-gt clip.mkv --method paper --count 1 --video clean.mkv").assert_ok().err
    assert [record["method"] for record in manifest()] == ["paper"]
    assert np.array_equal(list(open_clip(Path("clean.mkv")).pictures())[16:], frames[16:])


@pytest.mark.parametrize(
    ("size", "speed", "rows", "colour"),
    [
        ((14, 8), 7, [40], (25, 25, 25)),
        ((14, 8), 2, [8], (25, 25, 25)),
        ((14, 8), 12, range(10, 170, 11), (25, 25, 25)),
        ((6, 4), 9, [90], (25, 25, 25)),
        ((10, 10), 10, [120], (200, 30, 30)),
    ],
    ids=["bird", "slow along an edge", "flock", "speck", "red ball"],
)
def test_small_dark_movers_survive_in_every_frame(cli, size, speed, rows, colour):
    truths = [photo(HEIGHT, WIDTH, 1) // 2 + 90 for _ in range(24)]
    bodies = np.zeros((len(truths), HEIGHT, WIDTH), np.uint8)
    for time, (truth, body) in enumerate(zip(truths, bodies, strict=True)):
        for row in rows:
            cv2.ellipse(body, ((20 + speed * time, row + time // 4), size, 0), 1, cv2.FILLED)
        truth[body > 0] = colour
    frames = write_snowy(truths)
    cli("build-gt clip.mkv --video clean.mkv").assert_ok()
    pairs = zip(manifest(), find_pairs(Path("clip_gt")), strict=True)
    targets = [(record["frame"], pair.read()[1]) for record, pair in pairs]
    for time, target in [*targets, *enumerate(open_clip(Path("clean.mkv")).pictures())]:
        wrong, under_snow = (cv2.absdiff(rgb, truths[time]).max(axis=2) > 20 for rgb in (target, frames[time]))
        assert (wrong & ~under_snow)[bodies[time] > 0].mean() < 0.05, time
        assert not wrong[cv2.dilate(bodies[time], np.ones((25, 25))) == 0].any(), time


@pytest.mark.parametrize("count", [12, 17, 20, 23, 33, 35])
def test_frames_so_large_that_windows_are_short_are_all_fitted(cli, monkeypatch, count):
    monkeypatch.setattr("derain_cli.ground_truth.windows.MOST_PIXELS", 16 * 48 * 64)  # as at 4K
    write_clip("clip.mkv", [photo(48, 64)] * count)
    cli(f"build-gt clip.mkv --count {count}").assert_ok()
    assert [record["method"] for record in manifest()] == ["robust"] * count


def test_a_folder_of_frames_gives_what_its_video_gives(cli):
    frames, _ = snowy_clip("drift", count=14)
    for index, frame in enumerate(frames):
        write_rgb(Path(f"day.1/{index}.png"), frame)
    cli("build-gt clip.mkv --frames 2,11").assert_ok()
    cli("build-gt day.1 --sequence --frames 2,11").assert_ok()
    assert [record["name"] for record in manifest("day.1_gt")] == ["day.1-00002", "day.1-00011"]
    assert np.array_equal(*([pair.read() for pair in find_pairs(Path(name))] for name in ("clip_gt", "day.1_gt")))


def test_flakes_leave_a_slow_walker_too(cli):
    _, truths = snowy_clip("walker")
    cli("build-gt clip.mkv").assert_ok()
    for record, pair in zip(manifest(), find_pairs(Path("clip_gt")), strict=True):
        assert cv2.PSNR(pair.read()[1], truths[record["frame"]]) >= 44


def test_several_clips_split_into_one_folder(cli):
    frames, _ = snowy_clip("still")
    Path("other").mkdir()
    Path("other/clip.mkv").write_bytes(Path("clip.mkv").read_bytes())
    cli("build-gt clip.mkv other/clip.mkv --split 9 --count 2 --out pairs").assert_ok()
    assert len(find_pairs(Path("pairs"))) == len(manifest("pairs")) == 2 * 2 * 9
    assert sum(record["region"][2] * record["region"][3] for record in manifest("pairs")) == 4 * HEIGHT * WIDTH
    for record in manifest("pairs"):
        left, top, width, height = record["region"]
        expected = frames[record["frame"]][top : top + height, left : left + width]
        assert np.array_equal(read_rgb(Path("pairs/input", record["name"] + ".png")), expected)
    assert Path("pairs/contact-sheet.jpg").exists()
    cli("build-gt clip.mkv --out pairs").assert_refused(1, "--overwrite")


def test_a_part_is_written_as_a_video(cli):
    _, truths = snowy_clip("flicker", count=100)
    cli("build-gt clip.mkv --start 0.49 --duration 2.5 --video clean.mkv").assert_ok()
    cleaned = [frame.rgb() for frame in VideoReader(Path("clean.mkv")).frames()]
    assert min(cv2.PSNR(*pair) for pair in zip(cleaned, truths[15:90], strict=True)) > 50
    assert all(15 <= record["frame"] < 90 for record in manifest())


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("clip.mkv --method paper", 1, "camera"),
        ("clip.mkv --method paper --frames 3", 1, "other --frames"),
        ("clip.mkv --sequence", 2, "drop --sequence"),
        (".", 2, "pass --sequence"),
        (". --sequence --out pairs", 1, "1 frames"),
        (". --sequence --start 1", 2, "--start"),
        (". --sequence --video clean.mkv", 2, "--video"),
        ("clip.mkv --split 3", 2, "--split"),
        ("clip.mkv --frames 40", 2, "no frame 40"),
        ("clip.mkv --frames a", 2, "--frames"),
        ("clip.mkv --duration 0.1", 1, "3 frames"),
        ("clip.mkv --start 9", 1, "ends at"),
        ("clip.mkv --rank 3", 2, "--method paper"),
        ("clip.mkv --video clip.mkv --overwrite", 2, "is an input"),
        ("still.png", 1, "still image"),
        ("cut-off.mkv", 1, "truncated"),
        ("sound.mp4", 1, "no video track"),
        ("missing.mp4", 1, "No such file"),
    ],
)
def test_refusals_leave_nothing_behind(cli, line, status, cause):
    snowy_clip("pan", count=30)
    write_rgb(Path("still.png"), photo(40, 40))
    Path("cut-off.mkv").write_bytes(Path("clip.mkv").read_bytes()[:1_000_000])
    ffmpeg("-f lavfi -i sine=d=0.1 sound.mp4")
    before = set(Path().iterdir())
    cli(f"build-gt {line}").assert_refused(status, cause)
    assert set(Path().iterdir()) == before


def plain_svd_filter(matrix, rank, low, high):
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    frequencies = np.abs(np.fft.fftfreq(len(matrix)))
    for column in range(1, min(rank, len(s))):
        u[:, column] = np.fft.ifft(np.fft.fft(u[:, column]) * ((frequencies >= low) & (frequencies <= high))).real
    return u * s @ vt


@given(
    st.integers(12, 30),
    st.integers(5, 60),
    st.integers(1, 40),
    st.sampled_from([0, 0.043]),
    st.sampled_from([0.071, 0.5]),
)
def test_the_papers_method_equals_a_plain_svd(count, width, rank, low, high):
    matrix = np.random.default_rng(count).uniform(0, 255, (count, width))
    expected = plain_svd_filter(matrix, rank, low, high)
    np.testing.assert_allclose(filter_slices(matrix, BandPass(rank, low, high)), expected, atol=1e-6)


def test_the_papers_method_through_the_command(cli):
    frames, _ = snowy_clip("still", count=20)
    cli("build-gt clip.mkv --method paper --rank 6 --high-cut 0.12 --frames 7").assert_ok()
    expected = plain_svd_filter(np.array(frames, float)[:, 90, :, 1], 6, 0, 0.12)[7].clip(0, 255)
    np.testing.assert_allclose(read_rgb(Path("clip_gt/target/clip-00007.png"))[90, :, 1], expected, atol=0.501)


@given(st.integers(1, 64))
def test_temporal_median_is_the_upper_median(count):
    stack = np.random.default_rng(count).integers(256, size=(count, 5, 7), dtype=np.uint8)
    assert np.array_equal(temporal_median(stack), np.sort(stack, axis=0)[count // 2])


@given(st.integers(12, 900), st.integers(1, 40), st.integers(12, 64))
def test_chosen_frames_are_as_many_as_asked_and_spread(length, count, window):
    choice = Spread(range(length), count)
    windows = [range(start, min(length, start + window)) for start in range(0, length, window)]
    chosen = [index for frames in windows for index in choice.choose(frames, lambda index: index * 7 % 11)]
    assert len(set(chosen)) == min(count, length)
    assert all(0 < after - before <= 2 * length / count + 2 for before, after in pairwise(chosen))
