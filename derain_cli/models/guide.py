"""The guide: what a photo network is told of the whole scene, as planes at a quarter of the picture's size.

Planes 0 to 2 are the change that the network made to the reduced picture, in 0..1 RGB. Plane 3 is the `evidence` that
anything is falling. Plane 4 is the picture's `largeness`, or 0 where there was no pass over a reduced one.
"""

import math

STEP = 4
CHANNELS, FACTS = 5, 2  # the facts are the last planes
LEAST_REDUCED_SIDE = 64  # a smaller copy shows nothing of a size that weather has
SUREST_LOG_ODDS = 6
USUAL_PIXELS = 350_000  # of a picture whose weather is of the sizes that are drawn
LEAST_LARGENESS = 0.1
LARGENESS_PER_STEP = 0.5  # a picture at least this large has a reduced copy with one of its own


def evidence(log_odds: float) -> float:
    """From -1 to 1."""
    return max(-1, min(1, log_odds / SUREST_LOG_ODDS))


def largeness(pixels: float) -> float:
    """A quarter at the usual size, and a quarter more for each doubling of the sides, up to 1."""
    return max(LEAST_LARGENESS, min(1, (1 + math.log(pixels / USUAL_PIXELS, 4)) / 4))
