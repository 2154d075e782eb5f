"""Videos come back as they went in, judged by an independent ffmpeg."""

import re
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange
from helpers import ffmpeg, photo, weathered, write_clip

from derain_cli.media.guard import Guard
from derain_cli.media.video_reader import VideoReader
from derain_cli.media.video_writer import write_video

COPY = "restore --kind snow --strength 0"
BARS = "-f lavfi -i smptebars=s=224x128:d=1:r=10"
TONE = "-f lavfi -i sine=d=1"


def timestamps(path):
    options = ["-map", "0:v:0", "-vf", "showinfo", "-fps_mode", "passthrough", "-f", "null", "-"]
    log = ffmpeg("-copyts -i", path, *options).stderr.decode()
    base = Fraction(re.search(r"config in time_base: (\S+),", log)[1])
    return [float(int(pts) * base) for pts in re.findall(r" n: *\d+ pts: *(-?\d+)", log)]


def first_frame(path):
    png = ffmpeg(
        "-i",
        path,
        *["-frames:v", "1", "-sws_flags", "accurate_rnd+full_chroma_int", "-c:v", "png", "-f", "image2pipe", "-"],
    )
    return cv2.imdecode(np.frombuffer(png.stdout, np.uint8), cv2.IMREAD_COLOR)


def picture_facts(path):
    log = ffmpeg("-i", path, *["-map", "0:v:0", "-vf", "showinfo", "-frames:v", "1", "-f", "null", "-"]).stderr.decode()
    facts = dict(re.findall(r"\b(fmt|sar|s|color_range|color_space|color_primaries|color_trc):(\S+)", log))
    facts["fmt"] = facts["fmt"].replace("yuvj", "yuv")
    facts["sar"] = facts["sar"].replace("0/1", "1/1")
    facts["color_range"] = facts["color_range"].replace("unknown", "tv")
    return facts


def other_tracks(path):
    """Each audio and subtitle packet's track, size and checksum, and its time."""
    lines = ffmpeg(
        "-copyts -i", path, *["-map", "0:a?", "-map", "0:s?", "-map", "0:v:0", "-c", "copy", "-f", "framecrc", "-"]
    ).stdout.decode()
    bases = dict(re.findall(r"#tb (\d+): (\S+)", lines))
    rows = [line.replace(" ", "").split(",") for line in lines.splitlines() if not line.startswith("#")]
    rows = sorted((row for row in rows if int(row[0]) < len(bases) - 1), key=lambda row: row[0])
    return [(row[0], *row[4:6]) for row in rows], [float(int(row[2]) * Fraction(bases[row[0]])) for row in rows]


def assert_same_video(before, after, earlier_by=0):
    assert np.add(timestamps(after), earlier_by) == pytest.approx(timestamps(before), abs=1e-4)
    assert picture_facts(after) == picture_facts(before)
    (packets, times), (new_packets, new_times) = other_tracks(before), other_tracks(after)
    assert new_packets == packets
    assert np.add(new_times, earlier_by) == pytest.approx(times, abs=2e-3)
    assert cv2.PSNR(first_frame(after), first_frame(before)) > 36


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("709.mp4", "-colorspace bt709 -color_primaries bt709 -color_trc bt709 -color_range tv"),
        ("601.mov", "-colorspace smpte170m -color_primaries smpte170m -color_trc smpte170m"),
        ("full.mp4", "-pix_fmt yuvj420p -colorspace bt709 -color_range pc"),
        ("hlg.mp4", "-pix_fmt yuv420p10le -colorspace bt2020nc -color_primaries bt2020 -color_trc arib-std-b67"),
        ("anamorphic.mp4", "-vf setsar=2"),
        ("anamorphic.mkv", "-vf setsar=2"),
        ("variable.mp4", r"-vf settb=1/9000,setpts=N*N*97+N*300 -fps_mode passthrough -enc_time_base 1/9000"),
        ("odd.webm", "-vf scale=225:127,setsar=1"),
        ("lossless.mkv", "-c:v ffv1 -pix_fmt bgr0"),
        ("anamorphic_lossless.mkv", "-vf setsar=2 -c:v libx264 -qp 0"),
        ("old.avi", "-c:v mpeg4 -q:v 2"),
        ("camera 12:30.ts", "-c:v libx264"),
    ],
)
def test_a_video_keeps_its_timing_tags_and_colours(cli, name, options):
    source, output = Path(name).absolute(), Path("out", name).absolute()
    ffmpeg(f"{BARS} {TONE} -pix_fmt yuv420p {options}", source)
    cli(COPY, name, "out/").assert_ok()
    assert_same_video(source, output)
    bars = [first_frame(path)[30, 16:224:32].astype(int) for path in (source, output)]
    assert np.abs(bars[0] - bars[1]).max() <= 3


@pytest.mark.parametrize("turn", ["90", "180", "-90", "90 -display_hflip", "0 -display_vflip"])
def test_rotation_is_kept_and_the_network_sees_it_upright(cli, turn):
    ffmpeg(f"{BARS} -pix_fmt yuv420p flat.mp4")
    ffmpeg(f"-display_rotation {turn} -i flat.mp4 -c copy in.mp4")
    cli(f"{COPY} in.mp4 out.mp4").assert_ok()
    assert_same_video("in.mp4", "out.mp4")
    seen = cv2.cvtColor(next(VideoReader(Path("in.mp4")).frames()).rgb(), cv2.COLOR_RGB2GRAY)
    assert cv2.PSNR(seen, cv2.cvtColor(first_frame("in.mp4"), cv2.COLOR_BGR2GRAY)) > 38


@pytest.mark.parametrize(("suffix", "subtitles"), [("mkv", "srt"), ("mp4", "mov_text")])
def test_all_audio_and_subtitle_tracks_are_kept(cli, suffix, subtitles):
    Path("s.srt").write_text("1\n00:00:00,200 --> 00:00:00,700\nSnow\n")
    tracks = f"-map 0 -map 1 -map 2 -map 3 -c:s {subtitles} -metadata:s:a:1 language=fin -metadata title=Storm"
    ffmpeg(f"{BARS} {TONE} -f lavfi -i sine=200:d=2 -i s.srt {tracks} -pix_fmt yuv420p in.{suffix}")
    cli(f"{COPY} in.{suffix} out.{suffix}").assert_ok()
    assert_same_video(f"in.{suffix}", f"out.{suffix}")
    log = ffmpeg(f"-i out.{suffix} -f null -").stderr.decode()
    assert "(fin): Audio" in log and "Storm" in log
    assert "track 3 (subtitle" in cli(f"{COPY} in.{suffix} out.avi").assert_ok().err
    assert ffmpeg("-i out.avi -map 0 -c copy -f framecrc -").stdout.count(b": audio") == 2


def test_a_change_has_its_true_size_in_a_video_that_states_no_range(cli):
    ffmpeg("-f lavfi -i color=black:s=64x48:d=0.1 -pix_fmt yuv420p -qp 0 in.mp4")
    reader = VideoReader(Path("in.mp4"))
    assert reader.first_frame.color_range == ColorRange.UNSPECIFIED
    with write_video(Guard([]).file(Path("out.mkv")), reader) as writer:
        for frame in reader.frames():
            writer.write(frame, frame.rgb(), frame.rgb() + 200)
    assert np.abs(first_frame("out.mkv").astype(int) - 200).max() <= 1


def test_snow_leaves_a_video(cli):
    clean = photo(120, 160)
    write_clip("in.mkv", [weathered(clean, seed=5)] * 3)  # heavy, to stand out from the loss to 4:2:0
    ffmpeg("-i in.mkv -pix_fmt yuv420p -crf 10 in.mp4")
    cli("restore --kind snow in.mkv in.mp4 out/").assert_ok()
    for name in ("in.mkv", "in.mp4"):
        before, after = (cv2.PSNR(first_frame(path)[..., ::-1].copy(), clean) for path in (name, f"out/{name}"))
        assert after > before + 1
    cli(f"{COPY} in.mkv out.mp4").assert_ok()
    assert picture_facts("out.mp4")["fmt"] == "yuv420p"


@pytest.mark.parametrize("name", ["a.mp4", "faststart.mp4", "a.mkv", "a.webm", "a.avi"])
@pytest.mark.parametrize("share", [0.4, 0.8])
def test_a_truncated_video_is_an_error(cli, name, share):
    ffmpeg("-f lavfi -i testsrc2=s=160x120:d=3:r=10" + " -movflags faststart" * ("fast" in name), name)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(len(whole) * share)])
    cli(f"{COPY} {name} out.mkv").assert_refused(1, name, "truncated")
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize("name", ["in.mp4", "in.webm", "in.mkv", "in.avi", "in.ts"])
def test_a_video_with_a_hole_is_an_error(cli, name):
    ffmpeg("-f lavfi -i testsrc2=s=160x120:d=6:r=10 -g 10", name)
    data = bytearray(Path(name).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4000] = bytes(4000)
    Path(name).write_bytes(data)
    cli(f"{COPY} {name} out.mkv").assert_refused(1, name, "corrupt")
    assert not Path("out.mkv").exists()


def test_a_container_that_is_only_read_becomes_matroska(cli):
    Path("old").mkdir()
    ffmpeg(f"{BARS} {TONE} old/in.flv")
    cli(f"{COPY} old out").assert_ok()
    assert timestamps("out/in.mkv") == pytest.approx(timestamps("old/in.flv"))


def test_videos_from_real_devices(cli, data):
    cli(COPY, data / "formats/video", "out").assert_ok()
    for source in (data / "formats/video").iterdir():
        assert_same_video(source, Path("out", source.name))
