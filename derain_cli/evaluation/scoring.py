"""Which metrics apply to a data set, and under what names."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from derain_cli.errors import UsageError
from derain_cli.evaluation.metrics import SSIM_WINDOW, psnr, ssim
from derain_cli.options import Channel
from derain_cli.restore.outcome import mean_change

Scores = dict[str, float | None]


@dataclass(frozen=True)
class Protocol:
    channel: Channel = "y"
    psnr_cap: float = 100  # equal pictures would otherwise score infinity
    niqe_parameters: Path | None = None
    brisque_model: Path | None = None
    brisque_range: Path | None = None


class Scorer:
    """PSNR and SSIM where there are targets; NIQE and BRISQUE where there are none, or their files are given."""

    def __init__(self, protocol: Protocol, has_targets: bool, of_clips: bool = False) -> None:
        if bool(protocol.brisque_model) != bool(protocol.brisque_range):
            raise UsageError("--brisque-model and --brisque-range go together")
        self.protocol = protocol
        self.blind: dict[str, Callable[[np.ndarray], float | None]] = {}
        self.files = [*filter(None, (protocol.brisque_model, protocol.brisque_range))]  # that it reads
        described = []
        if not has_targets and (protocol.channel, protocol.psnr_cap) != (Protocol.channel, Protocol.psnr_cap):
            raise UsageError("--channel and --psnr-cap need a data set with targets; drop them, or give --targets")
        if has_targets:
            planes = "Y (BT.601, 16 to 235)" if protocol.channel == "y" else "RGB"
            described.append(
                f"PSNR (dB, at most {protocol.psnr_cap:g}) and SSIM (11×11 Gaussian) on {planes}, 8-bit, no border cut"
            )
        compared = ["psnr", "ssim"] if has_targets else []
        if has_targets and of_clips:
            compared.append("flicker")
            described.append("flicker (lower is better) is the error's mean change from frame to frame, in levels")
        # These two are imported late because SciPy is slow to load.
        if protocol.niqe_parameters or not has_targets:
            from derain_cli.evaluation.niqe import OUR_PARAMETERS, Niqe

            given = protocol.niqe_parameters
            self.files.append(given or OUR_PARAMETERS)
            self.blind["niqe" if given else "niqe_weatherfix"] = Niqe.load(given or OUR_PARAMETERS)
            source = given.name if given else "weatherfix's own parameters, not comparable with published scores"
            described.append(f"NIQE (lower is better) with {source}")
        if protocol.brisque_model and protocol.brisque_range:
            from derain_cli.evaluation.brisque import Brisque

            self.blind["brisque"] = Brisque.load(protocol.brisque_model, protocol.brisque_range)
            described.append(f"BRISQUE (lower is better) with {protocol.brisque_model.name}")
        self.metrics = [*compared, *self.blind]
        described.append("mean over frames, then clips" if of_clips else "mean over images")
        self.description = "; ".join(described)

    def __call__(self, picture: np.ndarray, target: np.ndarray | None) -> Scores:
        """A score is None where the picture is too small or too flat for its metric."""
        scores: Scores = {}
        if target is not None:
            compared = picture, target, self.protocol.channel
            scores["psnr"] = min(psnr(*compared), self.protocol.psnr_cap)
            scores["ssim"] = ssim(*compared) if min(picture.shape[:2]) >= SSIM_WINDOW else None
        return scores | {name: metric(picture) for name, metric in self.blind.items()}

    def concern(self, unprocessed: Scores, scores: Scores, before: np.ndarray, after: np.ndarray) -> float:
        """How much a result needs a look: the PSNR that it lost or, without a target, its mean change.

        Never NIQE or BRISQUE, which rank some of the best results last.
        """
        old, new = unprocessed.get("psnr"), scores.get("psnr")
        return mean_change(before, after) if old is None or new is None else old - new
