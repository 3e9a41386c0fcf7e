"""Random streams keyed by purpose and unit, so that no result depends on the order in which work is done."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, unit: int = 0) -> np.random.Generator:
    """Return the stream for one unit (a fold, a batch of probes) of one purpose."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), unit])


def deal_by_origin(origin: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Return each row's fold, at random. Rows of one origin are copies, and stay together."""
    origins, inverse = np.unique(origin, return_inverse=True)
    return np.asarray((random.permutation(len(origins)) % count)[inverse])
