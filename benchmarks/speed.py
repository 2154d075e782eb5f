"""Time every command beside its baseline: `python benchmarks/speed.py [SECTION ...]`. Keep the machine idle."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from harness import call, ffmpeg, process, scene, snowy, weather_photos, weatherfix, write_jpegs, write_snowfall
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from derain_cli import Restorer
from derain_cli.evaluation.scoring import Protocol, Scorer
from derain_cli.media.pixels import shrink_to
from derain_cli.media.video_reader import VideoReader
from derain_cli.models.registry import DEFAULT_MODELS, REGISTRY
from derain_cli.networks.weights import Model

FULL_HD = 1920 * 1080 / 1e6
PHOTOS = 20


def row(work: str, result: object, against: str = "") -> None:
    print(f"| {work} | {result} | {against} |", flush=True)


@cache
@torch.inference_mode()
def paper_rcdnet() -> float:
    """Seconds a megapixel in plain eager float32, at the size of a Rain100L picture."""
    network = Model("rcdnet", REGISTRY["rcdnet"].sizes["paper"], "rain").network.eval()
    seconds = call(network, torch.rand(1, 3, 321, 481), repeats=2) / (321 * 481 / 1e6)
    row("Baseline: `paper` RCDNet, eager float32", f"{seconds:.1f} s/MP")
    return seconds


def photos() -> None:
    write_jpegs("shoot", PHOTOS, 1080, 1920)
    for model in DEFAULT_MODELS.values():
        for path, options in [
            ("int8, the default", f"--model {model}"),
            ("torch's fastest precision", f"--model {REGISTRY[model].shipped_weights}"),
            ("`--precision float32`", f"--model {model} --precision float32"),
        ]:
            rate = weatherfix(f"restore {options} shoot out --overwrite --device cpu").seconds / (PHOTOS * FULL_HD)
            row(f"{PHOTOS} JPEGs of 2 MP, {model}, {path}", f"{rate:.3f} s/MP", f"{paper_rcdnet() / rate:.0f}× RCDNet")


def auto() -> None:
    write_jpegs("mixed", PHOTOS, 1080, 1920)
    for work, options in [("no flags", ""), ("`--report`", "--report report.html"), ("`--dry-run`", "--dry-run")]:
        rate = weatherfix(f"restore mixed judged --overwrite --device cpu {options}").seconds / (PHOTOS * FULL_HD)
        row(f"{PHOTOS} JPEGs of 2 MP, {work}", f"{rate:.3f} s/MP", f"{paper_rcdnet() / rate:.0f}× RCDNet")
    detect = Restorer(device="cpu").detect
    times = [call(detect, weather_photos(*size)[0]) for size in ((480, 640), (4000, 6000))]
    row("`Restorer.detect`, 0.3 and 24 MP", " and ".join(f"{1000 * seconds:.0f}" for seconds in times) + " ms")


def api() -> None:
    pictures = [weather_photos(*size)[0] for size in ((480, 640), (2000, 3000))]
    for model in (*DEFAULT_MODELS.values(), "rcdnet"):
        restorer = Restorer(model=model, device="cpu")
        rates = [call(restorer, rgb, repeats=2) / rgb.size * 3e6 for rgb in pictures]
        row(f"`Restorer`, {model}, 0.3 and 6 MP", " and ".join(f"{rate:.3f}" for rate in rates) + " s/MP")


def video() -> None:
    write_snowfall("in.mp4", 100)
    baseline = weatherfix("restore --model sgan --precision float32 in.mp4 frames.mp4 --device cpu")
    row("Baseline: 100 frames of 1080p, sgan in float32", baseline, f"{100 / baseline.seconds:.1f} frames/s")
    cost = weatherfix("restore --kind snow in.mp4 out.mp4 --device cpu")
    row(
        "100 frames of 1080p, temporal",
        cost,
        f"{100 / cost.seconds:.1f} frames/s, {baseline.seconds / cost.seconds:.1f}×",
    )
    frames = [frame.rgb() for frame in islice(VideoReader(Path("in.mp4")).frames(), 48)]
    restorer = Restorer("snow", device="cpu")
    for clip, size in ((frames, "1080p"), ([shrink_to(rgb, 640) for rgb in frames], "360p")):
        row(f"`Restorer.stream`, {size}", f"{48 / call(list, restorer.stream(clip), repeats=1):.1f} frames/s")


def start() -> None:
    write_jpegs("one", 1, 480, 640)
    baseline = process([sys.executable, "-c", "import torch"], repeats=7).seconds
    row("Baseline: `import torch`", f"{baseline:.2f} s")
    for work, line, status in [
        ("One 0.3 MP photo", "restore one/0.jpg out.jpg --overwrite", 0),
        ("`--help`", "--help", 0),
        ("A usage error", "restore a b --strength 2", 2),
    ]:
        seconds = weatherfix(line, 7, status).seconds
        row(work, f"{seconds:.2f} s", f"{seconds / baseline:.2f}× the import")


def large() -> None:
    for name, count, height, width, kind in [
        ("One 24 MP JPEG", 1, 4000, 6000, "snow"),
        ("One 24 MP JPEG", 1, 4000, 6000, "rain"),
        ("Eight 24 MP JPEGs", 8, 4000, 6000, "snow"),
        ("One 100 MP JPEG", 1, 8165, 12248, "snow"),
    ]:
        write_jpegs(folder := f"{kind}-{count}-{width}", count, height, width)
        cost = weatherfix(f"restore --kind {kind} {folder} {folder}-out")
        row(f"{name}, {DEFAULT_MODELS[kind]}", cost, f"{cost.seconds / (count * height * width / 1e6):.3f} s/MP")


def many() -> None:
    for count in (200, 1000):
        write_jpegs(f"in{count}", count, 240, 320)
        cost = weatherfix(f"restore --kind snow in{count} out{count}")
        row(f"{count} JPEGs of 320×240", cost, f"{1000 * cost.seconds / count:.1f} ms a file")


def metrics() -> None:
    def reference(picture: np.ndarray, target: np.ndarray) -> None:
        lumas = [rgb2ycbcr(rgb)[..., 0] for rgb in (picture, target)]
        peak_signal_noise_ratio(*lumas, data_range=255)
        structural_similarity(*lumas, data_range=255, gaussian_weights=True, use_sample_covariance=False)

    for height, width in ((321, 481), (2000, 3000)):
        pair = snowy(height, width), scene(height, width)
        ours, theirs = (call(score, *pair, repeats=5) for score in (Scorer(Protocol(), True), reference))
        row(f"PSNR and SSIM, {width}×{height}", f"{1000 * ours:.1f} ms", f"{theirs / ours:.1f}× scikit-image")


def train() -> None:
    write_jpegs("photos", 20, 480, 640)
    row("`synth`, 20 photos of 0.3 MP", weatherfix("synth --kind snow photos pairs"))
    row("`eval`, those pairs, sgan", weatherfix("eval pairs --kind snow"))
    weatherfix("train sgan --clean photos --steps 500 --out run")
    last = json.loads(Path("run/log.jsonl").read_text().splitlines()[-1])
    waiting = f"{last['data_seconds'] / last['seconds']:.0%} waiting for data"
    row("`train sgan`, 500 steps", f"{last['step'] / last['seconds']:.1f} steps/s", waiting)


def build_gt() -> None:
    write_snowfall("short.mp4", 100)
    subprocess.run(ffmpeg("-stream_loop 9 -i short.mp4 -c copy long.mp4"), check=True)
    rows = np.stack([frame.rgb()[::20].copy() for frame in VideoReader(Path("short.mp4")).frames()])
    slices = rows.transpose(1, 3, 0, 2).reshape(-1, 100, 1920).astype(np.float32)
    baseline = 20 * call(lambda: [np.linalg.svd(matrix, full_matrices=False) for matrix in slices])
    row("Baseline: `numpy.linalg.svd` of each slice (a twentieth timed)", f"{baseline:.1f} s")
    cost = weatherfix("build-gt short.mp4 --overwrite", repeats=2)
    row("`build-gt`, 100 frames of 1080p", cost, f"{baseline / cost.seconds:.1f}× SVD")
    row("`build-gt`, 1,000 frames of 1080p", weatherfix("build-gt long.mp4"))


SECTIONS = {
    section.__name__: section for section in (photos, auto, api, video, start, large, many, metrics, train, build_gt)
}

if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, torch {torch.__version__}\n\n| Work | Result | Against |\n|---|---|---|")
    for name in sys.argv[1:] or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            SECTIONS[name]()
