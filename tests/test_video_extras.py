"""What a video holds besides frames and sound is kept, or named in a note."""

import os
import re
import struct
import subprocess
from pathlib import Path

import cv2
import pytest
from helpers import COMMAND, ffmpeg
from test_videos import BARS, COPY, first_frame, picture_facts, timestamps

SHORT = f"{BARS} -t 0.2"
DISPLAY = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,625)"


def planes(path):
    return ffmpeg(f"-i {path} -f rawvideo -").stdout


@pytest.mark.parametrize(
    ("options", "location", "output"),
    [
        ("-qp 0", "left", "out.mkv"),
        ("-qp 0", "topleft", "out.mp4"),
        ("", "center", "out.ts"),
        ("", "topleft", "out.webm"),
        ("-pix_fmt yuv420p10le", "topleft", "out.mov"),
    ],
)
def test_the_chroma_location_is_kept(cli, options, location, output):
    ffmpeg(f"{SHORT} -pix_fmt yuv420p {options} -chroma_sample_location {location} in.mkv")
    cli(f"{COPY} in.mkv {output}").assert_ok()
    assert f", {location})" in ffmpeg(f"-v verbose -i {output} -f null -").stderr.decode().split("Stream mapping")[0]


def test_lossless_avi_names_the_chroma_location(cli):
    ffmpeg(f"{SHORT} -pix_fmt yuv420p -qp 0 in.mkv")
    assert "chroma location is dropped" in cli(f"{COPY} in.mkv out.avi").assert_ok().err


def test_h264_does_not_depend_on_what_memory_held(cli):
    ffmpeg("-f lavfi -i testsrc2=s=200x114:d=0.6 -vf noise=alls=9:allf=t -pix_fmt yuv420p in.mp4")
    for filling in ("1", "255"):  # with which glibc fills new memory
        line = [*COMMAND, *f"{COPY} in.mp4 {filling}.mp4".split()]
        subprocess.run(line, env=os.environ | {"MALLOC_PERTURB_": filling}, check=True)
    assert Path("1.mp4").read_bytes() == Path("255.mp4").read_bytes()


@pytest.mark.parametrize(("turn", "output"), [("90", "out.avi"), ("-90 -display_hflip", "out.ts"), ("180", "out.mts")])
def test_the_picture_is_turned_where_no_tag_can_say_so(cli, turn, output):
    ffmpeg(f"{SHORT} -vf setsar=2 -pix_fmt yuv420p flat.mp4")
    ffmpeg(f"-display_rotation {turn} -i flat.mp4 -c copy in.mp4")
    cli(f"{COPY} in.mp4 {output}").assert_ok()
    assert cv2.PSNR(first_frame(output), first_frame("in.mp4")) > 36
    assert picture_facts(output)["sar"] == picture_facts("in.mp4")["sar"]


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ("-qp 0 -pix_fmt yuv420p", "out.mkv"),
        ("-qp 0 -pix_fmt yuv444p10le", "out.mp4"),
        ("-c:v libx265 -x265-params lossless=1 -pix_fmt yuv420p", "out.mkv"),
    ],
)
def test_lossless_h264_and_h265_stay_lossless(cli, options, output):
    ffmpeg(f"{SHORT} -vf noise=alls=30 {options} in.mkv")
    cli(f"{COPY} in.mkv {output}").assert_ok()
    assert planes(output) == planes("in.mkv")


def test_full_chroma_alone_is_not_lossless(cli):
    ffmpeg(f"{SHORT} -pix_fmt yuv444p in.mkv")
    cli(f"{COPY} in.mkv out.mkv --quality 50").assert_ok()


@pytest.mark.parametrize("output", ["out.mp4", "out.webm"])
def test_hdr10_metadata_is_kept(cli, output):
    def metadata(path):
        log = ffmpeg(f"-i {path} -vf showinfo -frames:v 1 -f null -").stderr.decode()
        return re.search("Mastering display metadata: (.*)", log)[1], re.search("MaxCLL=.*", log)[0]

    ffmpeg(f"{SHORT} -c:v libx265 -pix_fmt yuv420p10le -x265-params master-display={DISPLAY}:max-cll=1000,400 in.mp4")
    assert "HDR10" not in cli(f"{COPY} in.mp4 {output}").assert_ok().err
    assert metadata(output) == metadata("in.mp4")


@pytest.mark.parametrize(
    ("source", "output", "note"),
    [
        ("-c:v libvpx-vp9 -pix_fmt yuva420p in.webm", "out.webm", "alpha"),
        ("-c:v libx265 -pix_fmt yuv420p10le -x265-params max-cll=1000,400 in.mp4", "out.avi", "HDR10"),
        ("-metadata:s:v stereo_mode=left_right in.mkv", "out.mp4", "3D"),
        ("-c:v ffv1 in.mkv", "out.mp4", "with loss"),
    ],
)
def test_a_loss_is_named(cli, source, output, note):
    ffmpeg(f"{SHORT} {source}")
    assert note in cli(f"{COPY} {source.split()[-1]} {output}").assert_ok().err


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ("-vf setsar=2", "out.webm"),
        ("-vf setsar=2 -pix_fmt yuv420p10le", "out.webm"),
        ("-vf scale=225:127,setsar=2 -pix_fmt yuv444p", "out.mkv"),
        ("-vf setsar=2 -qp 0", "out.avi"),
    ],
)
def test_the_pixel_aspect_is_kept_where_only_the_container_holds_it(cli, options, output):
    ffmpeg(f"{SHORT} {options} in.mp4")
    assert "not square" not in cli(f"{COPY} in.mp4 {output}").assert_ok().err
    assert picture_facts(output)["sar"] == "2/1"


@pytest.mark.parametrize("count", [1, 2])
def test_h265_may_be_shorter_than_its_encoders_delay(cli, count):
    ffmpeg(f"{BARS} -frames:v {count} -pix_fmt yuv420p10le in.mp4")
    cli(f"{COPY} in.mp4 out.mp4").assert_ok()
    assert timestamps("out.mp4") == timestamps("in.mp4")


def test_a_track_that_begins_midway_is_named(cli):
    late = "-itsoffset 20 -f lavfi -i sine=d=1"
    ffmpeg(f"-f lavfi -i testsrc2=s=160x120:d=40 {late} -q:v 1 in.mpg")
    assert "begins midway is dropped" in cli(f"{COPY} in.mpg out.mkv --duration 0.2").assert_ok().err


@pytest.mark.parametrize("name", ["in.mp4", "in.ts"])
def test_a_plain_video_gives_no_warning(cli, name):
    ffmpeg(f"{SHORT} -pix_fmt yuv420p {name}")
    finished = subprocess.run([*COMMAND, *f"{COPY} -q {name} out.mkv".split()], capture_output=True, check=True)
    assert finished.stderr == b""


def test_tags_in_another_encoding_become_valid_utf8(cli):
    Path("tags").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=2\ntitle=caf@3\n")
    ffmpeg(f"{BARS} -i tags -t 0.2 -metadata title=caf@1 -metadata:s:v title=caf@2 -write_crc32 0 in.mkv")
    Path("in.mkv").write_bytes(Path("in.mkv").read_bytes().replace(b"caf@", "café".encode("latin-1")))
    cli(f"{COPY} in.mkv out.mkv").assert_ok()
    assert all(f"caf\ufffd{number}".encode() in Path("out.mkv").read_bytes() for number in (1, 2, 3))


def test_a_second_view_is_named(cli):
    ffmpeg(f"{SHORT} -c:v libx265 in.mp4")
    data = bytearray(Path("in.mp4").read_bytes())
    struct.pack_into(">I4s28x", data, data.index(b"pasp") - 4, 36, b"lhvC")  # in place of two optional boxes
    Path("in.mp4").write_bytes(data)
    assert "second view" in cli(f"{COPY} in.mp4 out.mp4").assert_ok().err


@pytest.mark.parametrize("output", ["out.mp4", "out.mov", "out.mkv", "out.avi"])
def test_chapters_and_tags_are_kept_once_or_named(cli, output):
    tags = "creation_time=2020-01-02T03:04:05Z\ncom.example.lens=wide"
    Path("tags").write_text(f";FFMETADATA1\n{tags}\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=2\ntitle=Flurry\n")
    ffmpeg(f"{BARS} -i tags -t 0.2 -map_metadata 1 in.mkv")
    notes = cli(f"{COPY} in.mkv {output}").assert_ok().err
    log = ffmpeg(f"-i {output} -f null -").stderr.decode()
    if output == "out.avi":
        assert "chapters are dropped" in notes and "creation_time" in notes
    else:
        assert "note" not in notes and "Flurry" in log and "wide" in log
        assert set(re.findall(r"creation_time *: (.*)", log)) == {"2020-01-02T03:04:05.000000Z"}
