"""A part of a video, its frames as photos, and its comparison."""

from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from helpers import ffmpeg, snapshot, still_clip
from test_videos import BARS, COPY, TONE, first_frame, other_tracks, picture_facts, timestamps

from derain_cli import restore_files
from derain_cli.media.guard import Guard
from derain_cli.media.images import decode_picture
from derain_cli.media.video_frames import ACCURATE, planes_of
from derain_cli.media.video_reader import VideoReader
from derain_cli.media.video_writer import write_video
from derain_cli.models import registry

MOVING = "-f lavfi -i testsrc2=s=96x64:d=4:r=25"


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def assert_sound_is_cut(source, output, start, end):
    """Just the packets of that time, moved to 0."""
    (packets, times), (new_packets, new_times) = other_tracks(source), other_tracks(output)
    kept = [index for index, time in enumerate(times) if start <= time < end]
    assert new_packets == [packets[index] for index in kept]
    assert new_times == pytest.approx([times[index] - start for index in kept], abs=2e-3)


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv"])
def test_a_part_has_its_frames_and_its_sound(cli, name):
    ffmpeg(f"{MOVING} -f lavfi -i sine=d=4 -f lavfi -i sine=300:d=4 -map 0 -map 1 -map 2 -g 10 {name}")
    (outcome,) = restore_files(name, "out.mkv", kind="snow", strength=0, start=2, duration=0.4)
    assert outcome.status == "done" and timestamps("out.mkv") == pytest.approx(np.arange(10) / 25)
    assert_sound_is_cut(name, "out.mkv", timestamps(name)[50], timestamps(name)[60])
    first = first_frame("out.mkv")[..., ::-1].copy()
    likeness = [cv2.PSNR(frame.rgb(), first) for frame in VideoReader(Path(name)).frames()]
    assert np.argmax(likeness) == 50
    cli(f"{COPY} {name} late.mkv --start 9").assert_refused(1, name, "3.96 s", "--start")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("closed.mp4", "-g 10"),
        ("open.mp4", "-g 10 -x264-params open-gop=1"),
        ("refresh.mkv", "-g 10 -x264-params intra-refresh=1"),
        ("hevc.mp4", "-g 10 -c:v libx265 -preset ultrafast"),
        ("a.ts", "-g 10 -c:v libx264"),
        ("a.mpg", "-g 10 -bf 2"),
        ("a.avi", "-g 10 -bf 2"),
    ],
)
def test_a_late_start_gives_the_very_frames_of_a_whole_reading(cli, name, options):
    ffmpeg(f"{MOVING} {options} {name}")
    whole = [(frame.index, frame.pts, frame.rgb().tobytes()) for frame in VideoReader(Path(name)).frames()]
    for first in (26, 59, 60, 99):
        reader = VideoReader(Path(name), first / 25, 0.19)
        part = [(frame.index, frame.pts, frame.rgb().tobytes()) for frame in reader.frames()]
        assert part and part == whole[reader.span.start : reader.span.stop]


@pytest.mark.parametrize("options", ["", "-x264-params open-gop=1"])
def test_a_late_start_does_not_decode_what_lies_well_before_it(cli, options):
    ffmpeg(f"{MOVING} -g 10 {options} in.mp4")
    with av.open("in.mp4") as container:
        spoilt = list(container.demux())[20]
    with Path("in.mp4").open("r+b") as file:
        file.seek(spoilt.pos)
        file.write(b"\xff" * spoilt.size)
    cli(f"{COPY} in.mp4 whole.mp4").assert_refused(1, "corrupt")
    cli(f"{COPY} in.mp4 part.mp4 --start 3").assert_ok()
    assert len(timestamps("part.mp4")) == 25


def test_a_capture_that_begins_between_keyframes_is_cut_in_step(cli):
    ffmpeg(f"{MOVING} -g 25 -bf 2 -c:v mpeg2video whole.ts")
    ffmpeg("-i whole.ts -ss 0.4 -c copy -copyinkf in.ts")
    reader = VideoReader(Path("in.ts"), 1)
    assert next(reader.frames()).pts * reader.time_base == reader.cut_in


def test_frames_are_upright_numbered_photos(cli):
    ffmpeg(f"{BARS} -pix_fmt yuv420p flat.mp4")
    ffmpeg("-display_rotation 90 -i flat.mp4 -c copy in.mp4")
    cli(f"{COPY} in.mp4 frames --format png").assert_ok()
    assert names("frames") == [f"frame-{index:06d}.png" for index in range(10)]
    greys = [
        cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY) for bgr in (cv2.imread("frames/frame-000000.png"), first_frame("in.mp4"))
    ]
    assert cv2.PSNR(*greys) > 38


def test_frames_replace_only_earlier_frames_and_only_when_told(cli):
    ffmpeg(f"{BARS} -pix_fmt yuv420p in.mp4")
    cli(f"{COPY} in.mp4 frames/ --format jpg --quality 50").assert_ok()
    Path("frames/000001.jpg").write_text("mine")
    before = snapshot()
    cli(f"{COPY} in.mp4 frames/ --format jpg").assert_refused(1, "frame-000000.jpg", "--overwrite")
    cli(f"{COPY} in.mp4 frames/ --format jpg --skip-existing").assert_ok()
    assert snapshot() == before
    cli(f"{COPY} in.mp4 frames/ --format jpg --overwrite --start 0.8").assert_ok()
    assert names("frames") == ["000001.jpg", "frame-000008.jpg", "frame-000009.jpg"]


@pytest.mark.parametrize(("suffix", "dtype"), [("png", np.uint16), ("tif", np.uint16), ("jpg", np.uint8)])
def test_frames_are_as_deep_as_their_source_and_their_format(cli, suffix, dtype):
    ffmpeg(f"{BARS} -t 0.2 -pix_fmt yuv420p10le -vf setparams=color_primaries=bt2020:color_trc=arib-std-b67 deep.mp4")
    ffmpeg(f"{BARS} -t 0.1 -pix_fmt yuv420p plain.mp4")
    finished = cli(f"{COPY} deep.mp4 plain.mp4 out --format {suffix}").assert_ok()
    deep, plain = (decode_picture(Path(f"out/{n}/frame-000000.{suffix}").read_bytes(), n) for n in ("deep", "plain"))
    assert (deep.colour.dtype, plain.colour.dtype) == (dtype, np.uint8)
    assert finished.err.count("10-bit depth") == (dtype == np.uint8)
    assert suffix != "png" or deep.cicp == (9, 18)


def test_a_videos_comparison_is_upright_and_keeps_time(cli):
    ffmpeg(f"{BARS} {TONE} -vf setsar=2 -pix_fmt yuv420p flat.mp4")
    ffmpeg("-display_rotation 90 -i flat.mp4 -c copy in.mp4")
    cli(f"{COPY} in.mp4 out.mp4 --compare both.mp4 --start 0.5").assert_ok()
    assert timestamps("both.mp4") == timestamps("out.mp4")
    assert picture_facts("both.mp4").items() >= {"s": "260x224", "sar": "1/2", "fmt": "yuv420p"}.items()
    assert cv2.PSNR(first_frame("both.mp4")[:, -128:].copy(), first_frame("in.mp4")) > 30
    cli(f"{COPY} in.mp4 new.mp4 --compare in.mp4 --overwrite").assert_refused(2, "is an input")


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p", "yuv444p", "yuva420p", "yuv420p10le", "gray"])
@pytest.mark.parametrize("tags", ["", "-colorspace bt709 -color_range pc"])
def test_conversion_is_accurate_and_spares_what_was_not_edited(cli, pixels, tags):
    ffmpeg(f"{MOVING} -frames:v 1 -vf scale=97:63,noise=alls=60 -c:v ffv1 -pix_fmt {pixels} {tags} in.mkv")
    reader = VideoReader(Path("in.mkv"))
    (frame,) = reader.frames()
    assert np.array_equal(frame.rgb(), frame.decoded.to_ndarray(format="rgb24", interpolation=ACCURATE))
    before = frame.rgb(reader.deep)
    after = before.copy()
    after[:16] //= 2
    with write_video(Guard([]).file(Path("out.mkv")), reader) as writer:
        writer.write(frame, before, after)
    (written,) = VideoReader(Path("out.mkv")).frames()
    for old, new in zip(planes_of(frame.decoded), planes_of(written.decoded), strict=True):
        assert np.array_equal(old[len(old) // 2 :], new[len(new) // 2 :])
    in_gamut = ((before > 0) & (before < np.iinfo(before.dtype).max)).all(axis=2)[:12]
    edited = written.rgb(reader.deep)[:12][in_gamut]
    assert edited.mean() == pytest.approx(after[:12][in_gamut].mean(), rel=0.02)


@pytest.mark.parametrize("name", ["temporal.safetensors", "temporal.onnx", "sgan.onnx", "sgan.safetensors"])
def test_no_file_of_a_model_in_use_is_replaced(cli, monkeypatch, tmp_path, name):
    still_clip("clip.mkv")
    monkeypatch.setattr(registry, "WEIGHTS_FOLDER", tmp_path)
    Path(name).write_text("weights")
    Path("out.mkv").hardlink_to(name)
    cli(f"{COPY} clip.mkv out.mkv --overwrite").assert_refused(2, "is an input")
