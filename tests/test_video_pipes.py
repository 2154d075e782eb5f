"""Video streams through standard input and output."""

import io
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import pytest
from helpers import COMMAND, ffmpeg
from test_video_parts import MOVING, assert_sound_is_cut, names
from test_videos import BARS, COPY, TONE, assert_same_video, other_tracks, picture_facts, timestamps

PATIENCE = 60  # seconds after which a process that hangs is ended, so that its test fails


@pytest.fixture
def piped(cli, monkeypatch):
    """Runs a command line with these bytes on stdin."""

    def invoke(data, line):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli(f"{COPY} {line}")

    return invoke


def streamed(name, options="-f matroska"):
    """The file as ffmpeg pipes it, which is also kept as `piped`."""
    Path("piped").write_bytes(ffmpeg(f"-i {name} -map 0 -c copy {options} -").stdout)
    return Path("piped").read_bytes()


def from_the_start(path):
    """The frames' times, where the sound begins first and a player shows that as 0."""
    start = max(0, other_tracks(path)[1][0])
    return [time - start for time in timestamps(path)]


def count_sound(path):
    with av.open(path) as container:
        return sum(frame.samples for frame in container.decode(audio=0))


@contextmanager
def fed_but_never_ended(line):
    """A process whose stdin gets a clip and then stays open."""
    ffmpeg("-f lavfi -i testsrc2=s=160x120:d=20:r=25 -f lavfi -i sine=d=20 -preset ultrafast -c:a pcm_s16le in.mkv")
    data, pipes = streamed("in.mkv"), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *f"{COPY} {line}".split()], bufsize=0, **pipes) as process:

        def feed():
            with suppress(BrokenPipeError):
                process.stdin.write(data)

        process.feeder, watchdog = threading.Thread(target=feed), threading.Timer(PATIENCE, process.kill)
        process.feeder.start()
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()
            process.feeder.join()


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ("-f matroska", "out.mkv"),
        ("-f mpegts", "out.ts"),
        ("-f nut", "out.mkv"),
        ("-f mp4 -movflags frag_keyframe+delay_moov", "out.mp4"),
    ],
)
def test_stdin_to_a_file_keeps_sound_and_timing(piped, options, output):
    ffmpeg(f"{BARS} {TONE} -pix_fmt yuv420p -ar 32000 -c:a ac3 in.mp4")
    piped(streamed("in.mp4", options), f"- {output}").assert_ok()
    assert_same_video("piped", output, earlier_by=other_tracks("piped")[1][0] if "nut" in options else 0)


@pytest.mark.parametrize(("name", "source"), [("in.mkv", "-"), ("in.mkv", "in.mkv"), ("in.ts", "-"), ("in.nut", "-")])
def test_stdout_gets_matroska_with_sound(cli, name, source):
    codecs = "-c:v rawvideo -c:a pcm_s16le" if name == "in.nut" else "-c:v libx264 -c:a aac"
    ffmpeg(f"{BARS} {TONE} -pix_fmt yuv420p {codecs} {name}")
    command = [*COMMAND, *COPY.split(), source, "-"]
    finished = subprocess.run(command, input=Path(name).read_bytes(), capture_output=True)
    assert (finished.returncode, finished.stderr, finished.stdout[:4]) == (0, b"", b"\x1aE\xdf\xa3")
    Path("out.mkv").write_bytes(finished.stdout)
    assert timestamps("out.mkv") == pytest.approx(from_the_start(name), abs=1e-3)
    assert count_sound("out.mkv") == count_sound(name)


def test_output_flows_before_the_input_ends_and_a_closed_reader_ends_it_quietly(cli):
    with fed_but_never_ended("- -") as process:
        with av.open(process.stdout, "r") as container:
            assert next(container.decode(video=0)).width == 160
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")


def test_a_signal_ends_the_wait_for_input_and_leaves_no_draft(cli):
    with fed_but_never_ended("- out.mkv --start 19") as process:
        process.feeder.join()
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)  # by when it has usually run dry; it must stop either way
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stderr.read(), names(".")) == (130, b"", ["in.mkv", "piped"])


def test_a_part_of_a_pipe_has_its_sound(piped):
    ffmpeg(f"{MOVING} -f lavfi -i sine=d=4 in.mkv")
    data = streamed("in.mkv")
    piped(data, "- out.mkv --start 2 --duration 0.4 --compare both.mp4").assert_ok()
    assert len(timestamps("out.mkv")) == len(timestamps("both.mp4")) == 10
    assert_sound_is_cut("piped", "out.mkv", timestamps("piped")[50], timestamps("piped")[60])
    piped(data, "- frames/ --format png --start 3.9").assert_ok()
    assert names("frames") == ["frame-000098.png", "frame-000099.png"]
    piped(data, "- late.mkv --start 5").assert_refused(1, "standard input", "--start")


def test_a_broadcast_is_taken_from_its_first_keyframe(piped):
    ffmpeg(f"{MOVING} -f lavfi -i sine=d=4 -g 25 -c:v libx264 -c:a aac whole.ts")
    Path("joined.ts").write_bytes(Path("whole.ts").read_bytes()[4000:])
    piped(Path("joined.ts").read_bytes(), "- out.mkv").assert_ok()
    assert len(timestamps("out.mkv")) == 75
    assert timestamps("out.mkv") == pytest.approx(from_the_start("joined.ts"), abs=1e-3)
    assert count_sound("out.mkv") > 3 * 44100


def test_quality_makes_a_lossless_pipe_lossy(piped):
    ffmpeg(f"{BARS} -c:v ffv1 -pix_fmt bgr0 in.mkv")
    for option, pixels in [("", "bgr0"), ("--quality 50", "yuv420p")]:
        piped(streamed("in.mkv"), f"- out.mkv --overwrite {option}").assert_ok()
        assert picture_facts("out.mkv")["fmt"] == pixels


def test_an_mp4_with_its_index_last_gets_a_remedy_that_works(piped):
    ffmpeg(f"{MOVING} -t 1 in.mp4")
    piped(Path("in.mp4").read_bytes(), "- out.mp4").assert_refused(1, "standard input", "-c copy -f matroska -")
    piped(streamed("in.mp4"), "- out.mp4").assert_ok()


@pytest.mark.parametrize("options", ["a.mkv", "-c:v libx264 a.ts", "-movflags faststart a.mp4", "-c:v ffv1 a.nut"])
def test_a_stream_that_breaks_off_is_an_error(piped, options):
    ffmpeg(f"{MOVING} {options}")
    whole = Path(options.split()[-1]).read_bytes()
    piped(whole, "- whole.mkv").assert_ok()
    piped(whole[: len(whole) * 2 // 3 | 1], "- out.mkv").assert_refused(1, "standard input", "truncated")
    assert not Path("out.mkv").exists()


@pytest.mark.parametrize(("data", "cause"), [(b"", "is empty"), (b"words" * 300, "is not Matroska")])
def test_what_is_no_video_is_named(piped, data, cause):
    piped(data, "- out.mkv").assert_refused(1, "standard input", cause)


@pytest.mark.parametrize("codec", ["png", "mjpeg", "bmp", "tiff", "libwebp"])
def test_several_pictures_get_a_remedy_that_works(piped, codec):
    one, three = (ffmpeg(f"{BARS} -frames:v {count} -c:v {codec} -f image2pipe -").stdout for count in (1, 3))
    piped(one, "- one.png").assert_ok()
    piped(three, "- out.png").assert_refused(1, "several pictures", "ffmpeg -i - -c:v ffv1 -f matroska -")
    if codec != "tiff":  # which ffmpeg cannot tell apart either
        piped(ffmpeg("-i - -c:v ffv1 -f matroska -", stdin=three).stdout, "- frames/ --format png").assert_ok()
        assert len(names("frames")) == 3


def test_a_raw_stream_is_read_from_stdin(piped):
    piped(ffmpeg(f"{BARS} -f h264 -").stdout, "- out.mp4").assert_ok()
    assert timestamps("out.mp4") == pytest.approx([index / 10 for index in range(10)])


def test_a_terminal_gets_no_video_but_a_bar_with_frames_a_second(cli):
    ffmpeg(f"{BARS} in.mkv")
    screen, terminal = os.openpty()
    command, environment = [*COMMAND, *COPY.split(), "in.mkv"], os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    statuses = [
        subprocess.run([*command, output], stdout=terminal, stderr=terminal, env=environment).returncode
        for output in ("-", "out.mkv")
    ]
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", 0) as reader, suppress(OSError):
        while data := reader.read(4096):
            shown += data
    assert statuses == [2, 0] and b"ffplay" in shown and b"frames/s" in shown
