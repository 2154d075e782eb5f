"""The guide: what a photo network is told of the whole scene, as planes at a quarter of the picture's size.

Planes 0 to 2 are the change that the network made to the reduced picture, in 0..1 RGB. Plane 3 is the evidence that
anything is falling, from -1 to 1. Plane 4 is 1 where planes 0 to 2 hold a result, and 0 where there was no such pass.
"""

STEP = 4
CHANNELS = 5
LEAST_REDUCED_SIDE = 64  # a smaller copy shows nothing of a size that weather has
SUREST_LOG_ODDS = 6


def evidence(log_odds: float) -> float:
    return max(-1, min(1, log_odds / SUREST_LOG_ODDS))
