"""An option either works or is a usage error."""

from pathlib import Path

import pytest
from helpers import TINY, ffmpeg, snapshot, still_clip

COPY = "restore --kind snow --strength 0"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("restore --kind snow --kind rain photos out", "--kind takes one value"),
        ("restore --kind snow photos out --strength=1 --strength 0.5", "--strength takes one value"),
        ("synth --kind snow photos out --seed 1 --seed 2", "--seed takes one value"),
        ("eval pairs --csv a --csv b", "--csv takes one value"),
        ("build-gt clip.mkv --out a --out b", "--out takes one value"),
        (f"train sgan {TINY} --steps 1 --val pairs --val photos", "--val takes one value"),
        (f"{COPY} clip.mkv out.mp4 --format png", "--format"),
        (f"{COPY} clip.mkv - --format png", "--format"),
        (f"{COPY} clip.mkv out/ --format png --quality 50", "--quality"),
        (f"{COPY} clip.mkv out.mkv --sequence", "--sequence"),
        (f"{COPY} photos/0.png photos/1.png out --sequence", "--sequence"),
        (f"{COPY} photos out --sequence --start 0", "--start"),
        (f"{COPY} photos/0.png out.png --duration 1", "--duration"),
        (f"{COPY} clip.mkv out.mkv --duration 0", "--duration"),
        (f"{COPY} clip.mkv out.mkv --start nan", "--start"),
        (f"{COPY} clip.mkv out.mkv --compare both.jpg", "a video's name"),
        (f"{COPY} photos out --sequence --compare both.jpg", "a video's name"),
        (f"{COPY} photos clip.mkv out --sequence --compare both.mp4", "--compare"),
        (f"{COPY} photos out --sequence --explain stages", "--explain"),
        (f"{COPY} clip.mkv out.mkv --quality 50", "--quality"),
        (f"{COPY} photos clip.mkv out --quality 50", "--quality"),
        (f"{COPY} photos/0.png clip.mkv out --recursive", "--recursive"),
        (f"{COPY} photos out --dry-run --report page.html", "--report"),
        (f"{COPY} photos/0.png out.png --dry-run --compare both.png", "--compare"),
        (f"{COPY} photos out --report page.txt", ".html"),
        (f"{COPY} photos out --model detector", "finds the weather itself"),
        (f"{COPY} photos/0.png out.png --mask photos/0.png", "is the mask"),
        ("restore photos/0.png out.png --explain stages", "--model rcdnet"),
        ("restore photos/0.png out.png --explain stages --model rcdnet --kind auto", "drop --kind auto"),
        ("eval pairs --kind auto", "--kind"),
        ("eval pairs --kind snow --model rgan", "removes rain"),
        ("eval pairs --side-by-side target-left", "--side-by-side"),
        ("eval photos --channel rgb", "--channel"),
        ("build-gt clip.mkv --frames 1 --count 2", "--count"),
        (f"train sgan {TINY} --steps 1 --val-targets photos", "--val-targets"),
        (f"train sgan {TINY} --steps 1 --side-by-side target-left", "--side-by-side"),
        ("train sgan --steps 1 --pairs pairs --layers photos", "--layers"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(cli, photos, line, cause):
    still_clip("clip.mkv")
    cli("synth --kind snow photos pairs").assert_ok()
    before = snapshot()
    cli(line).assert_refused(2, cause)
    assert snapshot() == before


def test_repeats_that_agree_are_taken(cli, photos):
    cli(f"{COPY} --kind snow -q -q photos out").assert_ok()
    cli("eval photos --targets photos --kind rain --model rgan --model rcdnet").assert_ok()


def test_in_a_mixed_folder_options_apply_where_they_can_and_a_note_says_where_not(cli, photos):
    still_clip("photos/clip.mkv")
    finished = cli(f"{COPY} photos out --format jpg --quality 50").assert_ok()
    assert sorted(path.name for path in Path("out").iterdir()) == ["0.jpg", "1.jpg", "2.jpg", "clip.mkv"]
    assert "clip.mkv: --quality does not apply" in finished.err


@pytest.mark.parametrize("suffix", ["mp4", "webm"])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
def test_quality_sets_the_size_of_a_video(cli, suffix, pixels):
    ffmpeg(f"-f lavfi -i testsrc2=s=160x120:d=0.5:r=10 -pix_fmt {pixels} -crf 5 in.mp4")
    sizes = []
    for name, option in enumerate(["--quality 1", "--quality 50", "", "--quality 100"]):
        cli(f"{COPY} in.mp4 {name}.{suffix} {option}").assert_ok()
        sizes.append(Path(f"{name}.{suffix}").stat().st_size)
    assert sizes == sorted(set(sizes))
