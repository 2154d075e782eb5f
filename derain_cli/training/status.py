"""Where a training run stands."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

Measure = Literal["psnr", "accuracy"]
UNITS: dict[Measure, str] = {"psnr": " dB", "accuracy": "%"}


@dataclass
class Status:
    measure: Measure = "psnr"  # of the scores
    step: int = 0
    saved_step: int = 0
    earlier_steps: int = 0  # of all the runs that led to the starting weights
    adversarial_steps: int = 0
    merge_steps: int = 0
    seconds: float = 0.0
    data_seconds: float = 0.0  # the part spent waiting for batches
    share_done: float = 0.0
    loss: float | None = None  # a running mean
    val_score: float | None = None
    best_score: float | None = None
    best_step: int | None = None  # 0 while the starting weights are the best; unknown in older checkpoints
    input_score: float | None = None  # of the validation pictures, left as they are

    def record(self) -> dict[str, Any]:
        """As files hold it: the scores are named for their measure, as in `val_psnr`."""
        return {name.replace("score", self.measure): value for name, value in asdict(self).items() if name != "measure"}

    @classmethod
    def of_record(cls, record: dict[str, Any], measure: Measure) -> Self:
        return cls(measure, **{name.replace(measure, "score"): value for name, value in record.items()})

    def in_words(self, score: float) -> str:
        return f"{score:.2f}{UNITS[self.measure]}"

    def shortcoming(self) -> str | None:
        """Why the best weights are no gain, if they are not."""
        if self.best_score is None or self.input_score is None:
            return None
        reasons, best, nothing = [], self.in_words(self.best_score), self.in_words(self.input_score)
        if self.best_step == 0:
            reasons.append(f"no step beat the starting weights' {best}, so they stay the best")
        if self.best_score <= self.input_score:
            reasons.append(f"the best weights do no better than doing nothing, which scores {nothing}")
        return ", and ".join(reasons) or None
