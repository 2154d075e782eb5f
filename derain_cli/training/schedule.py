"""What changes as a run goes on. Shares are of the whole run's length."""

import math

from derain_cli.training.recipe import Recipe


def learning_rate(recipe: Recipe, step: int, share_done: float) -> float:
    """A warm-up, a plateau with any evenly spaced drops, then a straight fall to zero."""
    settings = recipe.optimiser
    warmth = min(1, (step + 1) / (settings.warmup_steps + 1))
    dropped = settings.drop_factor ** math.floor(share_done * (settings.drops + 1))
    return settings.learning_rate * warmth * dropped * min(1, (1 - share_done) / max(settings.decay_share, 1e-9))


def is_adversarial(recipe: Recipe, share_after_step: float) -> bool:
    """Judged at the step's end, so that even a very short run has an adversarial step."""
    share = recipe.loss.adversarial_share
    return share == 1 or (share > 0 and share_after_step > 1 - share)


def plateau_end(recipe: Recipe) -> float:
    """The share up to which a run does the same whatever its length."""
    late_phases = [share for share in (recipe.loss.adversarial_share, recipe.frozen_norm_share) if share < 1]
    return min(1 - max([recipe.optimiser.decay_share, *late_phases]), 1 / (recipe.optimiser.drops + 1))
