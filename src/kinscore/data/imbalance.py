"""What labels are worth where one class swamps the others, and how to do with fewer of that class."""

import numpy as np

# Rows of a dominant class that a sample keeps, for each telling label.
_DOMINANT_ROWS = 8


def telling_labels(counts: np.ndarray) -> int:
    """Count the labels of all classes, those of a dominant one only as far as the others match them."""
    return int(min(counts.sum(), 2 * (counts.sum() - counts.max())))


def thinning(classes: np.ndarray, random: np.random.Generator, always_kept: int = 0) -> np.ndarray:
    """Return a factor on each row's weight, by which a sample of the commonest class stands for all of it."""
    factor, counts = np.ones(len(classes)), np.bincount(classes)
    dominant = np.flatnonzero(classes == counts.argmax())
    most = max(_DOMINANT_ROWS * telling_labels(counts), always_kept)
    if len(dominant) > most:
        factor[dominant] = 0
        factor[random.choice(dominant, most, replace=False)] = len(dominant) / most
    return factor
