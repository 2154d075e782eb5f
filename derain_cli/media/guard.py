"""The one check that a run loses no file. It declares what it reads, then each thing that it will write.

guard = Guard(reads=[photo, weights], overwrite=False)
output = guard.file(path, made_from=[photo])
refuse_existing([output])
write_bytes(output, data)  # or another writer that takes an `Output`
"""

import os
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from derain_cli.errors import UsageError, WeatherfixError
from derain_cli.media.access import Access

Source = Path | int  # a file, a folder that files were found in, or an open descriptor such as stdin's
OWN_PREFIX = ".weatherfix-"  # of drafts and locks


class AlreadyExists(WeatherfixError):
    def __init__(self, name: object, remedy: str = "pass --overwrite to replace it") -> None:
        super().__init__(f"{name}: already exists; {remedy}")


@dataclass(frozen=True)
class Output:
    """Leave to write one file or folder."""

    path: Path  # as the user spelled it, for messages
    location: Path  # where it really is, so that what is written is what was checked
    access: Access = field(default_factory=Access)
    may_replace: bool = False
    existing: tuple[Path, ...] = ()  # the files in its way when it was declared, relative to it

    def __truediv__(self, name: str | Path) -> "Output":
        return Output(self.path / name, self.location / name, self.access, self.may_replace)


def real_location(path: Path) -> Path:
    """Where a path leads, or will once its folders exist: `new/../a.jpg` is `a.jpg`, though it does not exist."""
    return Path(os.path.realpath(path))  # Path.resolve raises on a link loop


def refuse_existing(outputs: Iterable[Output], remedy: str = "pass --overwrite to replace it") -> None:
    """Refuse now, before any work, what the final rename would refuse."""
    taken = [output.path / name for output in outputs if not output.may_replace for name in output.existing]
    if taken:
        raise AlreadyExists(f"{min(taken)}" + (f" (and {len(taken) - 1} more)" if len(taken) > 1 else ""), remedy)


class Guard:
    """Gives out an `Output` unless it would replace something in `reads`, or collide with an earlier one.

    An output is no more open than `made_from`, which is all of `reads` by default. `option` names it in messages.
    """

    def __init__(self, reads: Iterable[Source], overwrite: bool = False) -> None:
        self._reads, self._overwrite = dict.fromkeys(reads), overwrite
        self._identities = {identity for source in self._reads for identity in _identities(source)}
        # Who has claimed what, by `_folded` location.
        self._files: dict[PurePath, str] = {}
        self._parents: dict[PurePath, str] = {}
        self._patterns: list[tuple[PurePath, Sequence[str], str]] = []

    def file(self, path: Path, made_from: Sequence[Source] | None = None, option: str | None = None) -> Output:
        # The rename replaces a link, not what it points to.
        location = real_location(path) if path.name == ".." else real_location(path.parent) / path.name
        owner, key = option or str(made_from[0] if made_from else path), _folded(location)
        exists = os.path.lexists(location)
        if exists:
            self._refuse_input(path, location, option)
            _refuse_special(path, location)
        if rival := self._files.get(key):
            raise UsageError(f"{rival} and {owner} would both become {path}; give each an output of its own")
        rivals = [other for folder, patterns, other in self._patterns if _covers(folder, patterns, key)]
        self._claim(path, owner, key.parents, [self._parents.get(key), *rivals])
        self._files[key] = owner
        return Output(path, location, self._access(made_from), self._overwrite, (Path(),) * exists)

    def folder(
        self,
        path: Path,
        names: Sequence[str] | None = None,
        made_from: Sequence[Source] | None = None,
        option: str | None = None,
    ) -> Output:
        """The files of a folder that match `names`, which are lower-case globs. Without them, all that it holds."""
        location = real_location(path)
        owner, key, patterns = option or "the command", _folded(location), names or ["*"]
        if os.path.lexists(location) and not location.is_dir():
            self._refuse_input(path, location, option)
            raise WeatherfixError(f"{path}: is not a folder; choose another name")
        found = _all_files(location) if names is None else (file for name in names for file in location.glob(name))
        existing = sorted(file.relative_to(location) for file in found)
        for name in existing:
            self._refuse_input(path / name, location / name, option)
            _refuse_special(path / name, location / name)
        rivals = [other for file, other in self._files.items() if _covers(key, patterns, file)]
        rivals += [other for folder, globs, other in self._patterns if folder == key or _covers(folder, globs, key)]
        rivals += [other for folder, _, other in self._patterns if _covers(key, patterns, folder)]
        self._claim(path, owner, [key, *key.parents], rivals)
        self._patterns.append((key, patterns, owner))
        return Output(path, location, self._access(made_from).for_tree(), self._overwrite, tuple(existing))

    def stream(self, descriptor: int, name: str) -> None:
        """Declare an open output such as stdout, which the shell may have pointed at an input."""
        self._refuse_input(name, descriptor, None)

    def _refuse_input(self, name: object, target: Source, option: str | None) -> None:
        if not self._identities.isdisjoint(_identities(target)):
            remedy = f"give {option} another name" if option else "choose another destination"
            raise UsageError(f"{name}: is an input, which is never replaced; {remedy}")

    def _claim(self, path: Path, owner: str, parents: Sequence[PurePath], rivals: Sequence[str | None]) -> None:
        if rival := next(filter(None, [*rivals, *map(self._files.get, parents)]), None):
            raise UsageError(f"{path}: the outputs of {rival} and {owner} overlap there; put one beside the other")
        self._parents.update(dict.fromkeys(parents, owner))

    def _access(self, made_from: Sequence[Source] | None) -> Access:
        sources = set(self._reads if made_from is None else made_from)
        for path in [source for source in sources if isinstance(source, Path)]:
            # A private folder keeps its files private too, from the one that the user named down.
            parents = list(path.parents)
            while parents and parents[-1] not in self._reads:
                parents.pop()
            sources.update(parents)
        return Access().within(sources)


def _identities(source: Source) -> list[object]:
    """What all names of one file share: links, and other letter cases on a disk that ignores them."""
    location = source if isinstance(source, int) else real_location(source)
    try:
        status = os.fstat(location) if isinstance(location, int) else location.stat()
    except OSError:
        return []
    if not stat.S_ISREG(status.st_mode):
        return []
    return [location, (status.st_dev, status.st_ino)] if status.st_ino else [location]  # some drives number nothing


def _folded(location: Path) -> PurePath:
    """Outputs do not exist yet, so any two that some disk would confuse count as one."""
    return PurePath(unicodedata.normalize("NFC", str(location)).casefold())


def _covers(folder: PurePath, patterns: Sequence[str], key: PurePath) -> bool:
    return folder in key.parents and any(fnmatchcase(key.relative_to(folder).as_posix(), glob) for glob in patterns)


def _refuse_special(path: Path, location: Path) -> None:
    if location.exists() and not location.is_file():
        raise WeatherfixError(f"{path}: is a folder, device or pipe, which is never replaced; choose another name")


def _all_files(folder: Path) -> Iterator[Path]:
    """Without what a killed run or a file manager left there."""
    for path in folder.iterdir() if folder.is_dir() else []:
        if not (path.name.startswith(OWN_PREFIX) or path.name == ".DS_Store"):
            yield from _all_files(path) if path.is_dir() and not path.is_symlink() else [path]
