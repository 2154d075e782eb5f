"""Time restoring on CUDA: `python benchmarks/gpu.py`."""

import sys
import tempfile
from contextlib import chdir

import torch
from harness import call, process, snowy, write_jpegs

from derain_cli import Restorer
from derain_cli.models.registry import DEFAULT_MODELS


def command(line: str) -> float:
    return process([sys.executable, "-m", "derain_cli", *line.split(), "--device", "cuda"]).seconds


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n\n| Work | Result |\n|---|---|")
    for model in DEFAULT_MODELS.values():
        restorer = Restorer(model=model, device="cuda")
        times = [1000 * call(restorer, snowy(*size)) for size in ((480, 640), (1080, 1920), (4000, 6000))]
        print(f"| `Restorer`, {model}, 0.3, 2 and 24 MP | {', '.join(f'{time:.0f}' for time in times)} ms |")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_jpegs("shoot", 200, 1080, 1920)
        print(f"| One JPEG of 2 MP, sgan | {command('restore --kind snow shoot/0.jpg one.jpg'):.1f} s |")
        print(f"| 200 JPEGs of 2 MP, sgan | {command('restore --kind snow shoot out'):.1f} s |")
