"""Random streams keyed by purpose and unit, so that no result depends on the order in which work is done."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, unit: int = 0) -> np.random.Generator:
    """Return the stream for one unit (a fold, a batch of probes) of one purpose."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), unit])
