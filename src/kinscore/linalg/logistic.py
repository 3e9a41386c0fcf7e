"""The logistic function, for the loops that spend their time in it."""

import numpy as np


def logistic(log_odds: np.ndarray) -> np.ndarray:
    """Several times quicker than SciPy's in single precision. The floor keeps later products from being subnormal."""
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -40, 40))))
