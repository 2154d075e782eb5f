"""Permissions for new files, so that none is open to someone who could not open its inputs."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Access:
    """The (group, mode) of each file or folder that limits an output. The umask applies on top."""

    limits: frozenset[tuple[int, int]] = frozenset()

    def within(self, sources: Iterable[Path | int]) -> "Access":
        """Narrowed to what these paths or descriptors allow. A pipe's mode says nothing about what it carries."""
        limits = set(self.limits)
        for source in sources:
            with suppress(OSError):  # whoever reads it reports that
                status = os.fstat(source) if isinstance(source, int) else source.stat()
                if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                    limits.add((status.st_gid, status.st_mode))
        return Access(frozenset(limits))

    def for_tree(self) -> "Access":
        """With each file's limit also set on folders, for an output that is a folder with others inside."""
        files = [(group, mode) for group, mode in self.limits if stat.S_ISREG(mode)]
        return Access(self.limits | {(group, stat.S_IFDIR | (mode & 0o444) >> 2) for group, mode in files})

    def of_folders(self) -> "Access":
        """Only the limits that folders set."""
        return Access(frozenset((group, mode) for group, mode in self.limits if stat.S_ISDIR(mode)))

    def create_file(self, path: Path) -> None:
        """An empty file that is never too open, even for a moment. It needs no chmod, which FAT lacks."""
        path.touch(for_any_group := self._mode(None), exist_ok=False)
        # Only now is its group known, which may be one that the inputs trust further.
        if (for_its_group := self._mode(path.stat().st_gid)) != for_any_group:
            path.unlink()
            path.touch(for_its_group, exist_ok=False)

    def create_folder(self, path: Path) -> None:
        """The folder and its parents, as far as they are missing."""
        if path.is_dir():
            return
        if path.parent != path:
            self.of_folders().create_folder(path.parent)
        # Other threads may fill a folder at once, so it cannot be made twice: its group counts only if it is sure.
        parent = path.parent.stat()
        inherited = parent.st_mode & stat.S_ISGID or (os.name == "posix" and parent.st_gid == os.getegid())
        mode = self._mode(parent.st_gid if inherited else None)
        path.mkdir(mode | (mode & 0o444) >> 2, exist_ok=True)

    def _mode(self, group: int | None) -> int:
        allowed = 0o066
        for its_group, mode in self.limits:
            if stat.S_ISDIR(mode):
                mode = (mode & 0o011) * 0o6  # a folder hides its files from those who cannot enter it
            allowed &= mode if its_group == group else (mode & mode >> 3 & 0o7) * 0o011
        return 0o600 | allowed
