"""Data sets pair as they are downloaded, and never by a guess."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY
from hypothesis import given
from hypothesis import strategies as st

from derain_cli.errors import WeatherfixError
from derain_cli.media.images import write_rgb
from derain_cli.media.name_matching import match_by_name

NAMINGS = [  # an input's name and its partner's, from a scene's number and a variant's
    ("{0}", "{0}"),
    ("rain-{0}", "norain-{0}"),
    ("rain-{0}", "derain-{0}"),
    ("{0}_{1}", "{0}"),
    ("norain-{0}x2", "norain-{0}"),
    ("{0}", "{0}gt"),
    ("{0}", "{0}_out"),
    ("{0}", "{0}_0"),
    ("{0}_{1}", "{0}_{1}_x4"),
    ("{0}_rain", "{0}_clean"),
    ("im_{0}_s{1}0_a0{1}", "im_{0}"),
    ("Pier_{0}-R-{1}", "Pier_{0}-C-000"),
    ("Pier_{0}-R-{1}", "Pier_{0}-C-{1}"),
    ("[a+] 雪 ({0})", r"out_[a+] 雪 ({0})\1"),
]
numbers = st.sets(st.sampled_from([0, 1, 2, 10, 11, 12, 21, 100, 101, 110]), min_size=1)


def match(inputs, partners, role="target"):
    sides = ([Path(folder, f"{name}.png") for name in names] for folder, names in (("a", inputs), ("b", partners)))
    return [path.stem for path in match_by_name(*sides, role)]


def named(naming, scenes, variants):
    return {naming[0].format(s, v): naming[1].format(s, v) for s in sorted(scenes) for v in sorted(variants)}


@pytest.mark.parametrize("naming", NAMINGS)
@given(numbers, numbers)
def test_each_input_gets_its_own_partner(naming, scenes, variants):
    expected = named(naming, scenes, variants)
    assert match(expected, sorted(set(expected.values()))) == list(expected.values())


@pytest.mark.parametrize("naming", NAMINGS)
@given(numbers, numbers, numbers)
def test_other_scenes_are_never_taken_instead(naming, scenes, other_scenes, variants):
    with pytest.raises(WeatherfixError, match=r"^[ab].*png: "):
        others = other_scenes if other_scenes != scenes else {*scenes, 1000}
        match(named(naming, scenes, variants), sorted(set(named(naming, others, variants).values())))


@pytest.mark.parametrize(
    ("inputs", "targets", "expected"),
    [
        ("a a_1", "a_1 a", "a a_1"),
        ("1 1_2 2_1", "1 2", "1 1 2"),
        ("a_1 a_1_2", "a a_1", "a a_1"),
        ("treex2 sky", "sky tree", "tree sky"),
        ("rain", "norain", "norain"),
    ],
)
def test_names_that_nest_or_lack_the_tail(inputs, targets, expected):
    assert match(inputs.split(), targets.split()) == expected.split()


@pytest.mark.parametrize(
    ("inputs", "partners", "role", "message"),
    [
        ("000 001 002", "000gt 002gt", "target", "a/001.png: has no target named 001gt.*"),
        ("000 001", "000gt 001gt notes", "target", "b/notes.png: this target matches no input"),
        ("1 2", "1gt 1mask 2gt 2mask", "target", "a/1.png: its target could be b/1gt.png or b/1mask.png"),
        ("1 2", "1 1_out 2", "restored file", "could be b/1.png or b/1_out.png"),
        ("1 1_2", "1_out", "restored file", "a/1_2.png: has no restored file"),
        ("rain_1 rain_2", "rain_out", "restored file", "has no restored file"),
        ("beach beach_night", "beach", "target", "a/beach_night.png: has no target"),
        ("a_take1 b_take1", "a_take2 b_take2", "target", "has no target"),
        ("a_rain_1 a_rain_2", "a_clean_1", "target", "has no target"),
        ("north_1 north_2", "south_1 south_2", "target", "has no target"),
        ("car", "cart", "target", "has no target"),
        ("car", "scar", "target", "has no target"),
        ("P-R-0 P-R-1 P-R-2", "P-C-0 P-C-1", "target", "a/P-R-2.png: has no target named P-C-2.*"),
        ("P-R-000 P-R-001 P-R-002", "P-C-000 P-C-001", "target", "b/P-C-001.png"),
    ],
)
def test_what_does_not_fit_is_named(inputs, partners, role, message):
    with pytest.raises(WeatherfixError) as caught:
        match(inputs.split(), partners.split(), role)
    assert message in str(caught.value)


def write_flat(name, level):
    write_rgb(Path(name), np.full((40, 40, 3), level, np.uint8))


def errors(cli, line):
    """By name, each last method's error in levels."""
    rows = map(json.loads, cli(f"eval {line} --channel rgb --json").assert_ok().out.splitlines())
    return {row["image"]: round(255 / 10 ** (row["psnr"] / 20)) for row in rows}


def test_scenes_whose_files_share_names_stay_apart(cli, photos, short_validation):
    for scene, level in (("a", 50), ("b", 100)):
        for folder, end, error in (("d", "", 0), ("tool", "_out", 10)):
            write_flat(f"{folder}/{scene}/cam-C-000{end}.png", level)
            for frame in (0, 1):
                write_flat(f"{folder}/{scene}/cam-R-00{frame}{end}.png", level + level // 25 + frame + error)
    expected = {"a/cam-R-000.png": 2, "a/cam-R-001.png": 3, "b/cam-R-000.png": 4, "b/cam-R-001.png": 5}
    assert errors(cli, "d") == expected
    assert errors(cli, "d --restored tool") == {name: error + 10 for name, error in expected.items()}
    assert errors(cli, "d/b --restored tool/b") == {"cam-R-000.png": 14, "cam-R-001.png": 15}
    cli("eval d --restored tool/a").assert_refused(1, "d/a/cam-R-000.png", "d/b/cam-R-000.png", "subfolder")
    cli("eval d --sequence").assert_refused(2, "drop --sequence")
    cli(f"train rcdnet {TINY} --pairs d --steps 1").assert_ok()
    Path("d/b/cam-C-000.png").unlink()
    cli("eval d").assert_refused(1, "d/b/cam-R-000.png: has no target")


def test_the_results_of_scenes_may_lie_in_one_folder(cli):
    for number in (1, 10):
        write_flat(f"d/{number}/s{number}-C-000.png", 0)
        write_flat(f"d/{number}/s{number}-R-000.png", 99)
        write_flat(f"tool/s{number}-R-000_out.png", number)
    assert errors(cli, "d --restored tool") == {"1/s1-R-000.png": 1, "10/s10-R-000.png": 10}


def test_two_folders_that_could_be_the_inputs_are_named(cli):
    for folder in ("in", "rain", "gt"):
        write_flat(f"d/{folder}/1.png", 0)
    cli("eval d").assert_refused(1, "d/in", "d/rain", "--targets")
