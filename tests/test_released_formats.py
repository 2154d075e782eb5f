"""Files that a release wrote must open in every later one. Never remake those under `released/`; add a folder.

Each holds `synth`'s pair folder, a tiny three-step run on it, and that run's float32 output for the pair's input.
The photo is scikit-image's "Coffee" (Rachel Michetti, CC0).
"""

import shutil
from pathlib import Path

import cv2
import pytest

from derain_cli.media.images import read_rgb
from derain_cli.networks.weights import load_model


@pytest.fixture(autouse=True, params=sorted((Path(__file__).parent / "released").iterdir()), ids=lambda path: path.name)
def released(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def test_weights_give_the_picture_that_they_gave(cli):
    cli("restore --model run/last.safetensors --precision float32 pairs/input/coffee.png out.png").assert_ok()
    expected, before, after = (read_rgb(Path(name)) for name in ("restored.png", "pairs/input/coffee.png", "out.png"))
    assert cv2.PSNR(after, expected) > cv2.PSNR(before, expected) + 15


def test_a_run_resumes_on_its_pair_folder(cli):
    cli("train sgan --out run --resume --steps 6 --device cpu").assert_ok()
    assert load_model("run/last.safetensors").training["step"] == 6
