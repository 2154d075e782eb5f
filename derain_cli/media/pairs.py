"""Folders of (input, target) pictures: ours, and public data sets as they are downloaded."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.media.clips import name_of, require_same_size
from derain_cli.media.images import read_rgb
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
    require_same_size(path, picture.shape, like_path, like.shape)
    return picture


def by_stem(paths: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if (first := named.setdefault(name_of(path), path)) != path:
            raise WeatherfixError(f"{path}: has the same name as {first}; remove or rename one")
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


def find_sides(folder: Path, targets: Path | None = None) -> tuple[Path, Path | None]:
    """Where a data set's inputs are, and its targets if it is in a known layout."""
    _check_version(folder)
    if targets or not folder.is_dir():
        return folder, targets
    subfolders = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    for inputs, partners in LAYOUTS:
        if inputs in subfolders and partners in subfolders:
            return subfolders[inputs], subfolders[partners]
    return (subfolders["rainy"], folder) if "rainy" in subfolders else (folder, None)


def loose_targets(paths: list[Path]) -> list[Path]:
    """Rain100L keeps its targets beside its folder of inputs, among other files."""
    return [path for path in paths if path.name.startswith("norain")]


def detect_pairs(folder: Path, targets: Path | None = None, side_by_side: SideBySide | None = None) -> list[Pair]:
    """The pairs of photos in `folder`; none if it is in no known layout."""
    inputs_at, targets_at = find_sides(folder, targets)
    inputs = list_photos(inputs_at) if targets_at or side_by_side or not folder.exists() else []
    if targets_at is None:
        return [Pair(path, path, side_by_side) for path in inputs]
    partners = loose_targets(photos_in(folder)) if targets_at == folder != inputs_at else list_photos(targets_at)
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
    return our_manifest(folder) is not None


def our_manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def _check_version(folder: Path) -> None:
    manifest = our_manifest(folder)
    if manifest and manifest.get("version") != FORMAT_VERSION:
        raise WeatherfixError(f"{folder}: is a pair folder of version {manifest.get('version')}; upgrade weatherfix")
