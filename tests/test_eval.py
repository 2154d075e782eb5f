import csv
import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.io
from helpers import photo, weathered
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from derain_cli.evaluation.niqe import OUR_PARAMETERS, Niqe
from derain_cli.evaluation.scoring import Protocol, Scorer
from derain_cli.media.images import read_rgb, write_rgb


def records(finished):
    return [json.loads(line) for line in finished.assert_ok().out.splitlines()]


@given(
    st.integers(11, 700), st.integers(11, 500), st.sampled_from(["y", "rgb"]), st.sampled_from([1, 30]), st.booleans()
)
def test_metrics_agree_with_scikit_image(height, width, channel, noise, pale):
    target = photo(height, width) // 16 + 235 if pale else photo(height, width)
    picture = (target + np.random.default_rng(0).normal(0, noise, target.shape)).clip(0, 255).astype(np.uint8)
    scores = Scorer(Protocol(channel), has_targets=True)(picture, target)
    planes = [rgb2ycbcr(rgb)[..., :1] if channel == "y" else rgb for rgb in (picture, target)]
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(*planes, data_range=255), abs=1e-4)
    assert scores["ssim"] == pytest.approx(structural_similarity(*planes, data_range=255, **options), abs=1e-4)


def write_offset_pair(number, input_name, target_name):
    """A pair whose RGB PSNR gives its number away."""
    target = np.full((16, 16, 3), 10 * number, np.uint8)
    write_rgb(Path(input_name.format(number)), target + np.uint8(number))
    write_rgb(Path(target_name.format(number)), target)


@pytest.mark.parametrize(
    ("input_name", "target_name", "line"),
    [
        ("d/input/{}.png", "d/target/{}.bmp", "d"),
        ("d/Rain/{}.png", "d/NoRain/{}.png", "d"),
        ("d/rain/norain-{}x2.png", "d/norain/norain-{}.png", "d"),
        ("d/synthetic/{}.png", "d/gt/{}.png", "d"),
        ("d/Snow/{}.tif", "d/Gt/{}.tif", "d"),
        ("d/rainy/rain-{:03d}.png", "d/norain-{:03d}.png", "d"),
        ("d/rainy_image/{}_3.png", "d/ground_truth/{}.png", "d"),
        ("a/{}.png", "b/{}.png", "a --targets b"),
        ("d/rain/{:03d}.png", "d/gt/{:03d}gt.png", "d"),
        ("d/in/im_{:04d}_s80_a04.png", "d/gt/im_{:04d}.png", "d"),
        ("d/input/{}.png", "d/gt/{}.png", "d"),
        ("d/scene{0}/Pier_{0}-R-007.png", "d/scene{0}/Pier_{0}-C-000.png", "d"),
        ("d/Pier-R-{:03d}.png", "d/Pier-C-{:03d}.png", "d"),
    ],
)
def test_data_sets_pair_by_name(cli, input_name, target_name, line):
    for number in (1, 2, 10):
        write_offset_pair(number, input_name, target_name)
    scores = [row["psnr"] for row in records(cli(f"eval {line} --channel rgb --json"))]
    assert sorted(scores) == pytest.approx([20 * np.log10(255 / number) for number in (10, 2, 1)], abs=1e-3)


@pytest.mark.parametrize(("order", "side"), [(1, "input-left"), (-1, "target-left")])
def test_side_by_side_halves_are_told_apart(cli, order, side):
    clean = photo(32, 32)
    write_rgb(Path("d/1.png"), np.hstack([clean // 2, clean][::order]))
    write_rgb(Path("perfect/1.png"), clean)
    assert records(cli(f"eval d --side-by-side {side} --restored perfect --json"))[1]["psnr"] == 100


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("d/input/3.png", "has no target"),
        ("d/target/3.png", "matches no input"),
        ("d/target/1.png", "one size"),
        ("d/target/1.bmp", "same name"),
    ],
)
def test_a_misfit_is_named(cli, name, cause):
    write_offset_pair(1, "d/input/{}.png", "d/target/{}.png")
    Path(name).unlink(missing_ok=True)
    write_rgb(Path(name), photo(20, 20))
    cli("eval d").assert_refused(1, name, cause)


def test_a_newer_pair_folder_is_refused(cli, photos):
    cli("synth --kind snow photos d").assert_ok()
    manifest = Path("d/manifest.json")
    manifest.write_text(manifest.read_text().replace('"version": 1', '"version": 2'))
    cli("eval d").assert_refused(1, "upgrade")


def test_reports_put_the_worst_first_and_keep_names_as_text(cli):
    clean = photo(64, 64)
    for name, result in (("=1+1", clean), ("<img src=x onerror=alert(1)>", 255 - clean)):
        for folder, rgb in (("d/input", weathered(clean)), ("d/target", clean), ("tool", result)):
            write_rgb(Path(folder, f"{name}.png"), rgb)
    table = cli("eval d --model sgan --restored tool --csv rows.csv --report page.html").assert_ok().out
    assert all(words in table for words in ("2 pairs", "on Y", "s/MP", "\ninput ", "\nsgan ", "\ntool/ "))
    with Path("rows.csv").open() as file:
        assert [row["image"] for row in csv.DictReader(file)][3:] == ["'=1+1.png"] * 3
    page = Path("page.html").read_text()
    assert "<img src=x" not in page
    assert page.split("<h3>")[1].startswith("&lt;img src=x onerror=alert(1)&gt;.png, tool/: psnr worse")
    cli("eval d --report page.html").assert_refused(1, "--overwrite")


def test_the_report_is_one_file_with_the_30_that_gained_least(cli):
    for number in range(1, 36):
        write_offset_pair(number % 20 + 1, f"tool/{number}.png", f"d/target/{number}.png")
        write_rgb(Path(f"d/input/{number}.png"), read_rgb(Path(f"d/target/{number}.png")) + np.uint8(9))
    rows = records(cli("eval d --restored tool --report out/page.html --json"))
    least = sorted(rows[1::2], key=lambda row: round(row["psnr"], 2))[:30]
    scores = {row["image"]: row["psnr"] for row in rows[1::2]}
    page = Path("out/page.html").read_text()
    shown = [scores[name] for name in re.findall(r"<h3>(.*?),", page)]
    assert shown == pytest.approx([row["psnr"] for row in least], abs=0.01)
    assert {source[:5] for source in re.findall(r'src="(.*?)"', page)} == {"data:"}
    assert list(Path("out").iterdir()) == [Path("out/page.html")]


def test_without_targets_the_report_ranks_by_change_not_by_niqe(cli):
    sharp = photo(200, 200) // 2
    for name, result in (("blurred", cv2.GaussianBlur(sharp, (0, 0), 3)), ("brighter", sharp + np.uint8(40))):
        write_rgb(Path(f"d/{name}.png"), sharp)
        write_rgb(Path(f"tool/{name}.png"), result)
    _, blurred, _, brighter = records(cli("eval d --restored tool --report page.html --json"))
    assert blurred["niqe_weatherfix"] > brighter["niqe_weatherfix"]
    page = Path("page.html").read_text()
    assert page.split("<h3>")[1].startswith("brighter.png, tool/: mean change 40.00")
    assert not re.search(r"\bwors[et] ", page, re.IGNORECASE)


@pytest.mark.parametrize("option", ["--device cpu", "--precision float32"])
def test_a_models_option_needs_a_model(cli, photos, option):
    cli(f"eval photos --restored photos {option}").assert_refused(2, option.split()[0], "--model")
    cli(f"eval photos --targets photos --kind snow {option}").assert_ok()


def test_photos_without_targets_get_a_labelled_niqe(cli):
    sharp = photo(400, 600)
    for name, rgb in (("blurred", cv2.GaussianBlur(sharp, (0, 0), 3)), ("sharp", sharp), ("tiny", sharp[:50, :50])):
        write_rgb(Path(f"d/{name}.png"), rgb)
    blurred, sharp, tiny = (row["niqe_weatherfix"] for row in records(cli("eval d --json")))
    assert (blurred > sharp + 2, tiny) == (True, None)
    assert "not comparable" in cli("eval d").out


def test_niqe_reads_matlab_parameters(tmp_path):
    ours = Niqe.load(OUR_PARAMETERS)
    scipy.io.savemat(tmp_path / "p.mat", {"mu_prisparam": ours.mean, "cov_prisparam": ours.covariance})
    assert Niqe.load(tmp_path / "p.mat")(photo(200, 200)) == pytest.approx(ours(photo(200, 200)))


def test_blind_metrics_match_matlab(cli, data):
    folder = data / "metrics"
    files = {
        "niqe-params": "niqe_pris_params.npz",
        "brisque-model": "brisque-allmodel",
        "brisque-range": "brisque-allrange",
    }
    rows = records(cli("eval --json", folder, *(f"--{option}={folder / name}" for option, name in files.items())))
    assert [row["niqe"] for row in rows] == pytest.approx([3.6549, 3.2355], abs=0.02)
    assert [row["brisque"] for row in rows] == pytest.approx([-0.108, 0.993], abs=0.15)


def test_unprocessed_public_sets_score_as_published(cli, data):
    assert " 26.90 " in cli("eval", data / "rain/test/Rain100L").out
    assert " 22.59 " in cli("eval --side-by-side target-left", data / "rain/test/Test100-side-by-side").out
