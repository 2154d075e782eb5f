"""Keeping a folder to one run at a time."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from derain_cli.errors import WeatherfixError
from derain_cli.media.atomic import write_errors
from derain_cli.media.guard import OWN_PREFIX, Output

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(folder: Output) -> Iterator[None]:
    """Make the folder and hold it. The system lets go when the process ends, so a killed run leaves it free."""
    path = folder.location / f"{OWN_PREFIX}lock"
    made = [missing for missing in path.parents if not missing.exists()]
    with write_errors(folder):
        folder.access.create_folder(folder.location)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            _lock(descriptor)
            free = os.path.samestat(os.fstat(descriptor), path.stat())  # or its last holder has just deleted it
        except OSError as error:
            free = error.errno in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)  # some network disks have no locks
        if not free:
            raise WeatherfixError(f"{folder.path}: is in use by another run; wait for it, or choose another --out")
        try:
            yield
        finally:
            with suppress(OSError):  # Windows deletes no open file
                path.unlink()
    finally:
        os.close(descriptor)
        with suppress(OSError):
            for empty in made:  # a run that was refused leaves nothing behind
                empty.rmdir()
