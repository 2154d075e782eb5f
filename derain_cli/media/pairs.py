"""Folders of (input, target) pictures: ours, and public data sets as they are downloaded."""

import json
import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from derain_cli.errors import WeatherfixError
from derain_cli.media.clips import require_same_size
from derain_cli.media.images import read_rgb
from derain_cli.media.listing import list_photos, photos_in
from derain_cli.media.name_matching import by_name, match_by_name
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
# These go together in any other combination too, if a folder holds just one of each.
INPUT_FOLDERS = {"in", *(inputs for inputs, _ in LAYOUTS)}
TARGET_FOLDERS = {targets for _, targets in LAYOUTS}
RAINY_FRAME, CLEAN_FRAME = re.compile(r"-R-\d+$"), re.compile(r"-C-\d+(?!.*-R-\d)")  # GT-RAIN's, in one folder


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


def find_sides(folder: Path, targets: Path | None = None) -> tuple[Path, Path | None]:
    """Where a data set's inputs are, and its targets if it is in a known layout."""
    _check_version(folder)
    if targets or not folder.is_dir():
        return folder, targets
    subfolders = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    for inputs, partners in LAYOUTS:
        if inputs in subfolders and partners in subfolders:
            return subfolders[inputs], subfolders[partners]
    if "rainy" in subfolders:
        return subfolders["rainy"], folder
    sides = [
        sorted(subfolders[name] for name in names & subfolders.keys()) for names in (INPUT_FOLDERS, TARGET_FOLDERS)
    ]
    if not all(sides):
        return folder, None
    if rivals := next((side for side in sides if len(side) > 1), None):
        raise WeatherfixError(f"{rivals[0]} and {rivals[1]}: either could be meant; give INPUTS --targets TARGETS")
    return sides[0][0], sides[1][0]


def loose_targets(paths: list[Path]) -> list[Path]:
    """Rain100L keeps its targets beside its folder of inputs, among other files."""
    return [path for path in paths if path.name.startswith("norain")]


def scene_pairs(folder: Path) -> list[Pair]:
    """GT-RAIN keeps a scene's rainy frames and its clean one together. `folder` is one scene, or holds several."""
    if not folder.is_dir():
        return []
    photos = photos_in(folder) or photos_in(folder, lambda inner: inner.parent == folder)
    if not all(any(side.search(path.stem) for path in photos) for side in (RAINY_FRAME, CLEAN_FRAME)):
        return []
    pairs: list[Pair] = []
    for scene in _by_folder(photos).values():
        clean = [path for path in scene if CLEAN_FRAME.search(path.stem)]
        rainy = [path for path in scene if not CLEAN_FRAME.search(path.stem)]
        pairs += map(Pair, rainy, match_by_name(rainy, clean, "target"))
    return pairs


def find_results(inputs: list[Path], source: Path) -> list[Path]:
    """Another tool's result for each input. Those of scenes may lie in a subfolder each, as the inputs do."""
    scenes = _by_folder(inputs)
    of_scenes = all(RAINY_FRAME.search(path.stem) for path in inputs)
    if of_scenes and source.is_dir() and not photos_in(source):
        groups = [(frames, source / scene.name) for scene, frames in scenes.items()]
    else:
        groups = [(inputs, source)]
        if len(scenes) > 1:
            by_name(inputs, f"give each scene's results a subfolder of {source}")
    results = []
    for frames, folder in groups:
        # A tool that was given whole scenes has restored their clean frames too.
        found = [path for path in list_photos(folder) if not (of_scenes and CLEAN_FRAME.search(path.stem))]
        results += match_by_name(frames, found, "restored file")
    return results


def _by_folder(paths: list[Path]) -> dict[Path, list[Path]]:
    return {folder: list(inside) for folder, inside in groupby(paths, lambda path: path.parent)}


def detect_pairs(folder: Path, targets: Path | None = None, side_by_side: SideBySide | None = None) -> list[Pair]:
    """The pairs of photos in `folder`; none if it is in no known layout."""
    inputs_at, targets_at = find_sides(folder, targets)
    inputs = list_photos(inputs_at) if targets_at or side_by_side or not folder.exists() else []
    if targets_at is None:
        return [Pair(path, path, side_by_side) for path in inputs] or scene_pairs(folder)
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
