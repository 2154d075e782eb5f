"""Print the model card's verdicts: `python benchmarks/detection.py DATA [DETECTOR]`."""

import sys
import time
from pathlib import Path
from statistics import median

from derain_cli import Restorer
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_photos

FOLDERS = {
    **{f"{kind}/test/{name}": kind for kind in ("snow", "rain") for name in ("photos", "camera-size", "real/input")},
    "rain/test/Rain100L/input": "rain",
    **{f"clean/test/{name}": "none" for name in ("kodak", "lying-snow", "lookalikes")},
    **{f"{kind}/test/real/target": "none" for kind in ("snow", "rain")},
    "rain/test/Rain100L/target": "none",
}

if __name__ == "__main__":
    restorer = Restorer(model=sys.argv[2] if sys.argv[2:] else "detector", device="cpu")
    for name, kind in FOLDERS.items():
        paths, misses, seconds = list_photos(Path(sys.argv[1], name)), [], []
        for path in paths:
            rgb, started = read_rgb(path), time.perf_counter()
            verdict = restorer.detect(rgb)
            seconds.append(time.perf_counter() - started)
            if verdict.kind != kind:
                misses.append(f"{path.name} ({verdict.kind}, {verdict.confidence:.2f})")
        print(f"{name}: {len(paths) - len(misses)} of {len(paths)} {kind}, {1000 * median(seconds):.0f} ms", *misses)
