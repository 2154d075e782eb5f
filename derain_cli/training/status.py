"""Where a training run stands."""

from dataclasses import dataclass


@dataclass
class Status:
    step: int = 0
    saved_step: int = 0
    adversarial_steps: int = 0
    seconds: float = 0.0
    data_seconds: float = 0.0  # the part spent waiting for batches
    share_done: float = 0.0
    loss: float | None = None  # a running mean
    val_psnr: float | None = None
    best_psnr: float | None = None
    best_step: int | None = None  # 0 while the starting weights are the best; unknown in older checkpoints
    input_psnr: float | None = None  # of the validation pictures, left as they are

    def shortcoming(self) -> str | None:
        """Why the best weights are no gain, if they are not."""
        if self.best_psnr is None or self.input_psnr is None:
            return None
        reasons = []
        if self.best_step == 0:
            reasons.append(f"no step beat the starting weights' {self.best_psnr:.2f} dB, so they stay the best")
        if self.best_psnr <= self.input_psnr:
            reasons.append(f"the best weights do no better than doing nothing, which scores {self.input_psnr:.2f} dB")
        return ", and ".join(reasons) or None
