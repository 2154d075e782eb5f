"""Folders of (input, target) pictures: ours, and public data sets as they are downloaded."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import atomic_folder, write_bytes
from derain_cli.media.guard import Guard, Output, refuse_existing
from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.media.listing import list_photos, photos_in
from derain_cli.options import SideBySide

FORMAT = "weatherfix-pairs"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CONTACT_SHEET = "contact-sheet.jpg"

LAYOUTS = [
    ("input", "target"),
    ("rain", "norain"),
    ("synthetic", "gt"),  # Snow100K
    ("snow", "gt"),  # CSD
    ("rainy_image", "ground_truth"),  # Rain1400
]
# From an input's stem to its target's. One rule must serve a whole folder.
NAMING_RULES: list[Callable[[str], str]] = [
    lambda stem: stem,
    lambda stem: f"no{stem}",  # Rain100L: rain-001, norain-001
    lambda stem: re.sub(r"_\d+$", "", stem),  # Rain1400: 901_3, 901
    lambda stem: stem.removesuffix("x2"),  # Rain200L: norain-1x2, norain-1
]


@dataclass(frozen=True)
class Pair:
    input: Path
    target: Path
    side_by_side: SideBySide | None = None

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The input and the target, as 8-bit RGB of one size."""
        picture = read_rgb(self.input)
        if self.side_by_side is None:
            return picture, read_same_size(self.target, picture, self.input)
        if picture.shape[1] % 2:
            raise WeatherfixError(f"{self.input}: an odd width, {picture.shape[1]}, cannot be two equal halves")
        left, right = np.hsplit(picture, 2)
        return (right, left) if self.side_by_side == "target-left" else (left, right)


def read_same_size(path: Path, like: np.ndarray, like_path: Path) -> np.ndarray:
    picture = read_rgb(path)
    if picture.shape != like.shape:
        sizes = [f"{shape[1]}×{shape[0]}" for shape in (picture.shape, like.shape)]
        raise WeatherfixError(f"{path}: is {sizes[0]}, but {like_path} is {sizes[1]}; they must be one size")
    return picture


def by_stem(paths: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if named.setdefault(path.stem, path) != path:
            raise WeatherfixError(f"{path}: has the same name as {named[path.stem]}; remove or rename one")
    return named


def match_by_name(inputs: list[Path], partners: list[Path], role: str) -> list[Path]:
    """Each input's partner. A file left over on either side is an error."""
    stems, named = by_stem(inputs), by_stem(partners)
    rule = max(NAMING_RULES, key=lambda rule: sum(rule(stem) in named for stem in stems))
    for stem, path in stems.items():
        if rule(stem) not in named:
            raise WeatherfixError(f"{path}: has no {role} named {rule(stem)}.*; add one or remove this file")
    matched = [named[rule(stem)] for stem in stems]
    if spare := set(partners) - set(matched):
        raise WeatherfixError(f"{min(spare)}: this {role} matches no input; add one or remove this file")
    return matched


def detect_pairs(folder: Path, targets: Path | None = None, side_by_side: SideBySide | None = None) -> list[Pair]:
    """The pairs in `folder`; none if it is in no known layout."""
    _check_version(folder)
    subfolders = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    layout = next((names for names in LAYOUTS if set(names) <= subfolders.keys()), None)
    if targets:
        inputs, partners = list_photos(folder), list_photos(targets)
    elif layout:
        inputs, partners = (list_photos(subfolders[name]) for name in layout)
    elif "rainy" in subfolders:
        inputs = list_photos(subfolders["rainy"])
        partners = [path for path in photos_in(folder) if path.name.startswith("norain")]
    else:
        return [Pair(path, path, side_by_side) for path in list_photos(folder)] if side_by_side else []
    return list(map(Pair, inputs, match_by_name(inputs, partners, "target")))


def find_pairs(folder: Path, targets: Path | None = None, side_by_side: SideBySide | None = None) -> list[Pair]:
    pairs = detect_pairs(folder, targets, side_by_side)
    if not pairs:
        raise WeatherfixError(f"{folder}: has no input/ and target/; for other layouts see --targets, --side-by-side")
    return pairs


def files_of(folder: Path, pairs: list[Pair]) -> list[Path]:
    """What a guard must know of a data set: its files, and the folders that hold them."""
    pictures = [path for pair in pairs for path in (pair.input, pair.target)]
    return [folder, folder / MANIFEST, folder / CONTACT_SHEET, *{path.parent for path in pictures}, *pictures]


def is_pair_folder(folder: Path) -> bool:
    """Whether `build-gt` or `synth` wrote it."""
    return _our_manifest(folder) is not None


def _our_manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def _check_version(folder: Path) -> None:
    manifest = _our_manifest(folder)
    if manifest and manifest.get("version") != FORMAT_VERSION:
        raise WeatherfixError(f"{folder}: is a pair folder of version {manifest.get('version')}; upgrade weatherfix")


class PairWriter:
    def __init__(self, folder: Output) -> None:
        self.folder = folder
        self.records: list[dict[str, Any]] = []

    def add(self, name: str, weathered: np.ndarray, target: np.ndarray, **origin: Any) -> None:
        write_rgb(self.folder / "input" / f"{name}.png", weathered)
        write_rgb(self.folder / "target" / f"{name}.png", target)
        self.records.append({"name": name, **origin})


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
    manifest = _our_manifest(folder) or {}
    try:
        pictures = {Path(side, f"{record['name']}.png") for record in manifest["pairs"] for side in LAYOUTS[0]}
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
        stem, number = path.stem, 1
        while stem.casefold() in taken:
            number += 1
            stem = f"{path.stem}-{number}"
        taken.add(stem.casefold())
        stems.append(stem)
    return stems
