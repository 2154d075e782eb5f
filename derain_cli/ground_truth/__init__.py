"""Ground truth from video."""
