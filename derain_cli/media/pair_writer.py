"""Writing a pair folder, with a manifest that vouches for each of its files."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import atomic_folder, write_bytes
from derain_cli.media.clips import Clip, name_of
from derain_cli.media.guard import Guard, Output, refuse_existing
from derain_cli.media.images import write_rgb
from derain_cli.media.pairs import CONTACT_SHEET, FORMAT, FORMAT_VERSION, LAYOUTS, MANIFEST, our_manifest
from derain_cli.parallel import map_ahead

SIDES = LAYOUTS[0]


class PairWriter:
    def __init__(self, folder: Output) -> None:
        self.folder = folder
        self.records: list[dict[str, Any]] = []

    def add(self, name: str, weathered: np.ndarray, target: np.ndarray, **origin: Any) -> None:
        self._write_photos(f"{name}.png", (weathered, target))
        self.records.append({"name": name, **origin})

    def add_clip(self, name: str, like: Clip, pairs: Iterable[tuple[np.ndarray, np.ndarray]], **origin: Any) -> None:
        """Write (weathered, target) frames losslessly: as two videos or two folders, whichever `like` is."""
        record = {"name": name, "clip": "video" if like.video else "sequence", "frames": len(like.span), **origin}
        files = _files_of(record)
        if like.video:
            from derain_cli.media.lossless_video import write_lossless  # so that photos need no PyAV

            inputs, targets = (self.folder / side / files[0] for side in SIDES)
            with write_lossless(inputs, like.video) as add_input, write_lossless(targets, like.video) as add_target:
                for weathered, target in pairs:
                    add_input(weathered)
                    add_target(target)
        else:
            for file, pair in zip(files, pairs, strict=True):
                self._write_photos(file, pair)
        self.records.append(record)

    def _write_photos(self, file: str, pair: tuple[np.ndarray, np.ndarray]) -> None:
        list(map_ahead(lambda side: write_rgb(self.folder / SIDES[side] / file, pair[side]), range(len(SIDES))))


def _files_of(record: dict[str, Any]) -> list[str]:
    """The files that a manifest's record stands for, on each side."""
    name = record["name"]
    if record.get("clip") == "sequence":
        return [f"{name}/{index:05d}.png" for index in range(record["frames"])]
    return [f"{name}.mkv" if record.get("clip") == "video" else f"{name}.png"]


def declare_pairs(guard: Guard, folder: Path) -> Output:
    """Replacing a pair folder deletes all of it, so it must hold only what its manifest lists."""
    output = guard.folder(folder)
    if foreign := set(output.existing) - _listed_files(output.location):
        raise WeatherfixError(
            f"{folder / min(foreign)}: would be lost by replacing {folder}; choose another output folder"
            if output.may_replace
            else f"{folder}: already holds other files, such as {min(foreign)}; choose another output folder"
        )
    refuse_existing([output], f"pass --overwrite to replace {folder}")
    return output


def _listed_files(folder: Path) -> set[Path]:
    manifest = our_manifest(folder) or {}
    try:
        pictures = {Path(side, file) for record in manifest["pairs"] for file in _files_of(record) for side in SIDES}
    except (KeyError, TypeError):  # a damaged manifest vouches for nothing
        return set()
    return {Path(MANIFEST), Path(CONTACT_SHEET), *pictures}


@contextmanager
def write_pairs(folder: Output, **settings: Any) -> Iterator[PairWriter]:
    """Build a pair folder from `declare_pairs`, which appears only if the block succeeds."""
    with atomic_folder(folder) as draft:
        writer = PairWriter(draft)
        yield writer
        manifest = {"format": FORMAT, "version": FORMAT_VERSION, "settings": settings, "pairs": writer.records}
        write_bytes(draft / MANIFEST, json.dumps(manifest, indent=1).encode())


def unique_stems(paths: list[Path]) -> list[str]:
    """The files' stems, numbered where two would clash, even on a disk that ignores case."""
    taken: set[str] = set()
    stems = []
    for path in paths:
        stem, number = name_of(path), 1
        while stem.casefold() in taken:
            number += 1
            stem = f"{name_of(path)}-{number}"
        taken.add(stem.casefold())
        stems.append(stem)
    return stems
