"""Sound and subtitles reach every container that can hold them, in step with the picture."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import ffmpeg
from test_videos import COPY


def clip(seconds=1, size="64x48"):
    return f"-f lavfi -i testsrc2=s={size}:d={seconds}:r=25"


def beeps(seconds=1, rate=48000):
    """One in the second half of each second."""
    return rf"-f lavfi -i aevalsrc=0.5*sin(2765*t)*gt(mod(t\,1)\,0.5):d={seconds}:s={rate}"


def beep_times(path):
    """When each begins, in seconds from the first frame."""
    by_its_times = "aresample=8000:async=1:min_hard_comp=0.01:first_pts=0"
    heard = ffmpeg(f"-i {path} -map 0:v -vf showinfo -f null - -af {by_its_times} -ac 1 -f s16le -")
    first_frame_time = float(re.search(rb"pts_time:(\S+)", heard.stderr)[1])
    loud = np.flatnonzero(np.abs(np.frombuffer(heard.stdout, np.int16)) > 1500)
    return list(loud[np.diff(loud, prepend=-8000) > 800] / 8000 - first_frame_time)


def samples(path):
    return ffmpeg(f"-i {path} -map 0:a:0 -f s32le -").stdout


@pytest.mark.parametrize(
    ("codec", "source", "output", "becomes"),
    [
        ("pcm_bluray", "in.m2ts", "out.mts", None),
        ("pcm_bluray -ac 6", "in.m2ts", "out.mkv", "flac"),
        ("pcm_alaw -ar 8000", "in.mov", "out.mp4", "flac"),
        ("pcm_s24be", "in.mov", "out.avi", "pcm_s24le"),
        ("pcm_s16le", "in.mov", "out.m2ts", "pcm_bluray"),
        ("flac", "in.mkv", "out.mov", "pcm_s16le"),
    ],
)
def test_sound_keeps_every_sample_where_the_container_allows(cli, codec, source, output, becomes):
    ffmpeg(f"{clip()} {beeps()} -c:v libx264 -c:a {codec} {'-sample_fmt s16' * (codec == 'flac')} {source}")
    notes = cli(f"{COPY} {source} {output}").assert_ok().err
    assert f"converted to {becomes}" in notes if becomes else "note" not in notes
    assert samples(output) == samples(source)
    if output.endswith("ts"):
        assert set(Path(output).read_bytes()[4::192]) == {0x47}


@pytest.mark.parametrize(
    ("codec", "source", "output"),
    [
        ("wmav2", "in.wmv", "out.mkv"),
        ("wmav2", "in.wmv", "out.ts"),
        ("libopencore_amrnb -ar 8000", "in.3gp", "out.mp4"),
        ("aac", "in.mp4", "out.webm"),
        ("aac", "in.ts", "out.avi"),
    ],
)
def test_converted_sound_stays_in_step(cli, codec, source, output):
    ffmpeg(f"{clip()} {beeps()} -c:v libx264 -bf 0 -c:a {codec} {source}")
    assert "is converted" in cli(f"{COPY} {source} {output}").assert_ok().err
    assert beep_times(output) == pytest.approx([0.5], abs=0.03)


def test_converted_sound_is_cut_to_the_sample(cli):
    ffmpeg(f"{clip(2)} {beeps(2, 8000)} -c:a pcm_alaw in.mov")
    cli(f"{COPY} in.mov out.mp4 --start 0.6 --duration 1").assert_ok()
    assert samples("out.mp4") == samples("in.mov")[4 * 4800 : 4 * 12800]


def test_late_sound_stays_late_in_avi(cli):
    ffmpeg(f"{clip(2)} -itsoffset 1 {beeps()} -c:a ac3 in.mkv")
    cli(f"{COPY} in.mkv out.avi").assert_ok()
    assert beep_times("out.avi") == pytest.approx([1.5], abs=0.02)


def test_broadcast_aac_makes_a_well_formed_matroska_file(cli):
    ffmpeg(f"{clip()} {beeps()} -c:v libx264 -c:a aac in.ts")
    cli(f"{COPY} in.ts out.mkv").assert_ok()
    assert ffmpeg("-v warning -i out.mkv -map 0 -f null -").stderr == b""


def test_only_sound_that_cannot_be_decoded_is_dropped(cli):
    ffmpeg(f"{clip()} {beeps()} -map 0 -map 1 -map 1 -c:a:0 aac -c:a:1 alac in.mov")
    Path("in.mov").write_bytes(Path("in.mov").read_bytes().replace(b"alac", b"apac"))
    assert "track 2 (audio) cannot be decoded" in cli(f"{COPY} in.mov out.mov").assert_ok().err
    assert samples("out.mov") == samples("in.mov")


@pytest.mark.parametrize(
    ("source", "output"), [("-c:s srt in.mkv", "out.mp4"), ("-c:s mov_text in.mp4", "out.mkv"), ("in.mkv", "out.mkv")]
)
def test_subtitles_are_converted_and_cut_with_a_part(cli, source, output):
    Path("s.srt").write_text("1\n00:00:00,200 --> 00:00:00,700\n<i>Snö</i>\n", encoding="utf-8")
    ffmpeg(f"{clip()} -i s.srt {source}")
    cli(f"{COPY} {source.split()[-1]} {output} --start 0.4").assert_ok()
    assert "00:00:00,000 --> 00:00:00,300\n<i>Snö</i>" in ffmpeg(f"-i {output} -f srt -").stdout.decode()
