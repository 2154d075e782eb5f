"""Recordings as recorders and cutters leave them come out with the frames and length that ffmpeg plays."""

import struct
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import ffmpeg
from hypothesis import given, settings
from hypothesis import strategies as st
from test_video_sound import beep_times, beeps, clip, samples
from test_videos import COPY, picture_facts, timestamps

from derain_cli.media.video_reader import VideoReader

H264 = "-c:v libx264 -g 10"
OPEN_GOP = f"{H264} -x264-params open-gop=1:repeat-headers=1"
WRAP = 2**33 / 90000  # seconds, of the clock of MPEG-TS


def recording(start=0, inputs=None):
    return ffmpeg(f"{inputs or clip() + ' ' + beeps()} {H264} -c:a aac -output_ts_offset {start} -f mpegts -").stdout


def steady(count):
    return pytest.approx(np.arange(count) / 25, abs=1e-3)


@pytest.mark.parametrize("starts", [[40000], [WRAP - 2], [0, 0], [500, 0, 40000]])
def test_any_clock_begins_at_zero_and_runs_on_with_its_sound(cli, starts):
    Path("in.ts").write_bytes(b"".join(map(recording, starts)))
    cli(f"{COPY} in.ts out.mkv").assert_ok()
    times = np.array(timestamps("out.mkv"))
    assert len(times) == 25 * len(starts) and times[0] < 0.03
    assert np.diff(times) == pytest.approx(0.055, abs=0.016)  # a join waits for the last packet of sound
    assert beep_times("out.mkv") == pytest.approx(times[::25] - times[0] + 0.5, abs=0.01)


@settings(max_examples=6)
@given(st.lists(st.sampled_from([0, 0.4, 77, 40000, WRAP - 1.6]), min_size=2, max_size=3), st.integers(0, 19))
def test_a_part_of_joined_recordings_is_counted_through_them(tmp_path_factory, starts, first):
    path = tmp_path_factory.mktemp("joined") / "in.ts"
    path.write_bytes(b"".join(recording(start, clip(0.4)) for start in starts))
    reader = VideoReader(path, first / 25)
    times = [float(frame.pts * reader.time_base - reader.origin) for frame in reader.frames()]
    assert times == steady(10 * len(starts) - first)


def test_a_clock_that_is_set_between_keyframes_runs_on(cli):
    jump = r"setts=pts=PTS+gte(N\,14)*9000000:dts=DTS+gte(N\,14)*9000000"
    ffmpeg(f"{clip()} {H264} whole.ts")
    ffmpeg(f"-i whole.ts -c copy -bsf:v {jump} in.ts")
    cli(f"{COPY} in.ts out.mp4").assert_ok()
    assert timestamps("out.mp4") == steady(25)


def test_joined_segments_are_whole_but_a_lost_packet_is_damage(cli):
    ffmpeg(f"{clip()} {H264} -f segment -segment_time 0.4 %d.ts")
    Path("in.ts").write_bytes(b"".join(Path(f"{index}.ts").read_bytes() for index in range(3)))
    cli(f"{COPY} in.ts out.mp4").assert_ok()
    assert timestamps("out.mp4") == steady(25)
    whole = ffmpeg("-i in.ts -c copy -f mpegts -").stdout
    Path("in.ts").write_bytes(whole)
    with av.open("in.ts") as container:
        places = [packet.pos for packet in container.demux()]
    for lost in (places[10] + 188, places[14], places[19]):
        Path("in.ts").write_bytes(whole[:lost] + whole[lost + 188 :])
        cli(f"{COPY} in.ts bad.mp4").assert_refused(1, "corrupt")


def test_a_recording_that_changes_its_size_and_sound_keeps_the_first(cli):
    Path("in.ts").write_bytes(recording() + recording(0, f"{clip(1, '96x64')} {beeps(1, 32000)} -ac 2"))
    assert "96×64 are scaled to the first size, 64×48" in cli(f"{COPY} in.ts out.mp4").assert_ok().err
    assert (len(timestamps("out.mp4")), picture_facts("out.mp4")["s"]) == (50, "64x48")
    assert beep_times("out.mp4") == pytest.approx([0.5, 1.53], abs=0.02)


def test_sound_that_begins_long_after_the_picture_is_kept(cli):
    Path("in.ts").write_bytes(recording(0, "-f lavfi -i testsrc2=s=64x48:d=12:r=2") + recording())
    cli(f"{COPY} in.ts out.mkv").assert_ok()
    assert beep_times("out.mkv") == pytest.approx([12.5], abs=0.03)


@pytest.mark.parametrize(
    ("codec", "cut", "name"),
    [
        (OPEN_GOP, "-ss 0.7 -i whole.mp4", "in.mp4"),
        (OPEN_GOP, "-i whole.mp4 -ss 0.5 -copyinkf", "in.mkv"),
        (OPEN_GOP, "-i whole.mp4 -ss 0.5 -copyinkf", "in.h264"),
        ("-c:v libx265 -g 10", "-ss 0.7 -i whole.mp4", "in.hevc"),
        (f"{H264} -x264-params intra-refresh=1", "-ss 0.7 -i whole.mp4", "in.mkv"),
        ("-c:v mpeg4 -bf 2", "-i whole.mp4 -ss 0.7 -copyinkf", "in.mkv"),
    ],
)
def test_a_clip_cut_between_keyframes_has_ffmpegs_frames(cli, codec, cut, name):
    ffmpeg(f"{clip(2)} {codec} whole.mp4")
    ffmpeg(f"{cut} -c copy {name}")
    cli(f"{COPY} {name} out.mp4").assert_ok()
    assert len(timestamps("out.mp4")) == len(timestamps(name)) == VideoReader(Path(name)).frame_count


def test_damage_after_a_cut_opening_is_still_an_error(cli):
    ffmpeg(f"{clip(2)} {OPEN_GOP} whole.mp4")
    ffmpeg("-ss 0.7 -i whole.mp4 -c copy in.h264")
    with av.open("in.h264") as container:
        packets = [bytes(packet) for packet in container.demux()]
    Path("in.h264").write_bytes(b"".join(packets[:25] + packets[26:]))
    cli(f"{COPY} in.h264 out.mp4").assert_refused(1, "corrupt")


@pytest.mark.parametrize("output", ["out.mkv", "out.mp4", "out.ts", "out.webm"])
def test_what_an_edit_list_cuts_away_stays_away(cli, output):
    ffmpeg(f"{clip(2)} {beeps(2)} whole.mp4")
    ffmpeg("-ss 1.2 -i whole.mp4 -c copy in.mp4")
    cli(f"{COPY} in.mp4 {output}").assert_ok()
    assert len(timestamps(output)) == 20
    assert len(samples(output)) / 4 / 48000 == pytest.approx(0.8, abs=0.04)
    assert beep_times(output) == pytest.approx([0.3], abs=0.01)


@pytest.mark.parametrize(("codec", "output"), [("libopus", "out.webm"), ("libmp3lame", "out.mkv")])
def test_what_an_edit_list_cuts_away_is_not_skipped_again(cli, codec, output):
    ffmpeg(f"{clip(2)} {beeps(2)} -c:a {codec} whole.mp4")
    ffmpeg("-ss 1.2 -i whole.mp4 -c copy in.mp4")
    assert "converted" not in cli(f"{COPY} in.mp4 {output}").assert_ok().err
    assert len(samples(output)) / 4 / 48000 == pytest.approx(0.8, abs=0.05)
    assert beep_times(output) == pytest.approx([0.3], abs=0.01)


def as_dahua(raw):
    """The frames of a raw H.264 file, wrapped as the recorders do."""
    details = bytes([0x80, 0, 64 // 8, 48 // 8, 0x81, 0, 2, 25])  # the size, the codec and the frame rate
    wrapped = b""
    with av.open(raw) as container:
        for index, packet in enumerate(filter(lambda packet: packet.size, container.demux())):
            kind, length = 0xFD if packet.is_keyframe else 0xFC, 24 + len(details) + packet.size + 8
            date = 24 << 26 | 1 << 22 | 2 << 17 | index // 25
            header = struct.pack("<4sB3xIIIHBx", b"DHAV", kind, index, length, date, index * 40, len(details))
            wrapped += header + details + bytes(packet) + struct.pack("<4sI", b"dhav", length)
    return wrapped


def test_raw_streams_in_a_folder_become_matroska(cli):
    Path("in").mkdir()
    ffmpeg(f"{clip()} {H264} -bf 0 in/a.h264 -c:v libx265 in/b.hevc")
    Path("in/c.dav").write_bytes(as_dahua("in/a.h264"))
    cli(f"{COPY} in out").assert_ok()
    for name in "abc":
        assert timestamps(f"out/{name}.mkv") == steady(25)
