"""The page that shows what changed."""

import re
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import cv2
import numpy as np
import pytest
from helpers import photo, snapshot
from hypothesis import given
from hypothesis import strategies as st

from derain_cli.errors import WeatherfixError
from derain_cli.media.guard import Guard
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import photos_in
from derain_cli.review.report import Entry, Report
from derain_cli.review.views import compare

pytestmark = pytest.mark.usefixtures("cli")  # for its empty folder
BEFORE = photo(60, 80) // 2


def write(count=1, path="page.html", reads=(), overwrite=False):
    report = Report(Guard(reads, overwrite), Path(path))
    with report.writing():
        for number in range(count):
            report.add(Entry(f"{number}.jpg", "snow", changed=1), BEFORE, BEFORE + 1)


def cards(path="page.html"):
    """Each card's HTML by its name, in order."""
    found = re.findall("<article.*?</article>", Path(path).read_text("utf-8"), re.DOTALL)
    return {unescape(re.search("<h3>(.*?)</h3>", card)[1]): card for card in found}


def pictures(card):
    return [read_rgb(Path(unquote(url))) for url in re.findall('<img loading="lazy" src="(.*?)"', card)]


def test_every_file_is_listed_most_changed_first_with_its_own_pictures():
    report = Report(Guard([]), Path("a #1 100%.html"))

    def add(level):
        report.add(Entry(f"{level}.jpg", "rain", 0.9, changed=level), BEFORE, BEFORE + level)

    with report.writing(), ThreadPoolExecutor(4) as threads:
        report.add(Entry("bad.jpg", status="failed", error="bad.jpg: is empty"))
        report.add(Entry("dry.jpg", "none", 0.99, notes=["a note"]), photo(600, 800))
        list(threads.map(add, range(5, 105, 5)))
    listed = cards("a #1 100%.html")
    assert list(listed) == [*(f"{level}.jpg" for level in range(100, 0, -5)), "dry.jpg", "bad.jpg"]
    for level in range(5, 105, 5):
        before, after, *_ = pictures(listed[f"{level}.jpg"])
        assert after.mean() - before.mean() == pytest.approx(level, abs=1)
    assert [picture.shape for picture in pictures(listed["dry.jpg"])] == [(180, 240, 3)]
    assert all(words in listed["dry.jpg"] for words in ("no weather", "99%", "a note"))
    assert "is empty" in listed["bad.jpg"]


@given(st.integers(1, 1500), st.integers(1, 1500), st.floats(0, 0.999), st.floats(0, 0.999), st.integers(0, 3))
def test_the_crop_and_the_map_show_the_change_at_any_size_and_depth(height, width, down, across, depth):
    dtype, white = [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1), (np.float64, 1)][depth]
    before = np.zeros((height, width, 3), dtype)
    after, top, left = before.copy(), int(down * max(1, height - 16)), int(across * max(1, width - 16))
    after[top : top + 16, left : left + 16] = white
    saved = []

    def save(jpeg):
        saved.append(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))
        return len(saved) - 1

    views = compare(before, after, save)
    crop, change = saved[views.crop[1].url], saved[views.map.url]
    assert crop.shape == (min(height, 320), min(width, 320))
    assert ((crop > 128).sum(), saved[views.crop[0].url].max()) == (np.count_nonzero(after[..., 0]), 0)
    centre = (top + min(height, 16) / 2) / height, (left + min(width, 16) / 2) / width
    assert change[int(centre[0] * change.shape[0]), int(centre[1] * change.shape[1])] > 200
    assert 0 < centre[1] - views.spot[0] < views.spot[2] and 0 < centre[0] - views.spot[1] < views.spot[3]


def test_arrays_are_not_held():
    report = Report(Guard([]), Path("page.html"))
    with report.writing():
        after = BEFORE + 1
        alive = weakref.ref(after)
        report.add(Entry("a.jpg", changed=1), BEFORE, after)
        del after
        assert alive() is None


def test_odd_words_stay_text():
    odd = '"><script>x</script>&amp;\n\u202e\udcff雪'
    report = Report(Guard([]), Path("page.html"), odd)
    with report.writing():
        report.add(Entry(odd, odd, changed=1, notes=[odd], error=odd), BEFORE, BEFORE + 1)
        report.add(Entry(odd, status=odd))
    assert "<script>x" not in Path("page.html").read_text("utf-8")
    assert list(cards()) == [r'"><script>x</script>&amp;\n\u202e\udcff雪']


def test_only_our_own_files_are_replaced_and_only_on_request():
    write(3)
    Path("page_files/mine.jpg").write_text("mine")
    Path("mine.html").write_text("mine")
    before = snapshot()
    for options, cause in [
        ({}, "--overwrite"),
        ({"path": "mine.html", "overwrite": True}, "is not a report"),
        ({"path": "page.jpg"}, "end --report in .html"),
        ({"reads": [min(Path("page_files").glob("weatherfix*"))], "overwrite": True}, "is an input"),
    ]:
        with pytest.raises(WeatherfixError, match=cause):
            write(**options)
    assert snapshot() == before
    write(1, overwrite=True)
    assert len(list(Path("page_files").iterdir())) == len(pictures(cards()["0.jpg"])) + 1
    assert photos_in(Path(), lambda folder: True) == [Path("page_files/mine.jpg")]


@pytest.mark.parametrize("earlier", [False, True])
def test_an_interrupted_run_changes_nothing(earlier):
    if earlier:
        write(2)
    before = snapshot()
    report = Report(Guard([], overwrite=True), Path("page.html"))
    with pytest.raises(KeyboardInterrupt), report.writing():
        report.add(Entry("a.jpg", changed=9), BEFORE, BEFORE + 9)
        raise KeyboardInterrupt
    assert snapshot() == before


def test_the_pictures_of_private_photos_are_private():
    Path("secret.jpg").touch(0o600)
    write(reads=[Path("secret.jpg")])
    assert {path.stat().st_mode & 0o077 for path in Path().rglob("*")} == {0}


def test_it_needs_neither_torch_nor_pyav():
    code = "import sys, derain_cli.review.report; sys.exit(bool({'torch', 'av'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
