"""Remove rain and snow from photos and videos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from derain_cli.errors import WeatherfixError

if TYPE_CHECKING:
    from derain_cli.evaluation.metrics import psnr, ssim
    from derain_cli.networks.weights import load_module
    from derain_cli.restore.detection import Verdict
    from derain_cli.restore.library import restore_files
    from derain_cli.restore.restorer import Restorer

__version__ = "0.1.0"
__all__ = ["Restorer", "Verdict", "WeatherfixError", "load_module", "psnr", "restore_files", "ssim"]

_HOMES = {
    "Restorer": "restore.restorer",
    "Verdict": "restore.detection",
    "restore_files": "restore.library",
    "load_module": "networks.weights",
    "psnr": "evaluation.metrics",
    "ssim": "evaluation.metrics",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` waits for no library.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
