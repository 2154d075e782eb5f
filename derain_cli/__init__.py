"""Remove rain and snow from photos and videos."""

from typing import TYPE_CHECKING, Any

from derain_cli.errors import WeatherfixError

if TYPE_CHECKING:
    from derain_cli.restore.restorer import Restorer

__version__ = "0.1.0"
__all__ = ["Restorer", "WeatherfixError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` does not wait for torch.
    if name == "Restorer":
        from derain_cli.restore.restorer import Restorer

        return Restorer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
