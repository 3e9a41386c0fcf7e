"""Graphs drawn from a known latent space, with NumPy alone."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.spatial.distance import cdist
from scipy.special import expit

from tests.links.graphs import link_data

COEFFICIENTS = {"absdiff(age)": -0.05, "nodematch(town)": 1.0, "nodecov(age)": 0.02, "sender(age)": 0.02}
COEFFICIENTS["receiver(age)"] = 0.02


def closeness(positions, geometry, directed):
    if geometry == "distance":
        return -cdist(positions, positions)
    return positions @ (positions / (np.linalg.norm(positions, axis=1, keepdims=True) if directed else 1)).T


def planted(size, seed=0, directed=False, geometry="distance", degree=16):
    """Return a graph in two dimensions with the ``COEFFICIENTS``, its positions, and every pair's log-odds."""
    random = np.random.default_rng(seed)
    positions = random.normal(size=(size, 2)) * (2.5 if geometry == "distance" or directed else 1)
    age, town, effects = (
        random.normal(0, 10, size),
        random.choice(["a", "b", "c"], size),
        random.normal(0, 0.5, (2, size)),
    )
    log_odds = closeness(positions, geometry, directed) + effects[0][:, None] + effects[int(directed)]
    log_odds += (town[:, None] == town) - 0.05 * np.abs(age[:, None] - age) + 0.02 * (age[:, None] + age)
    np.fill_diagonal(log_odds, -np.inf)
    for _ in range(6):
        log_odds += np.log(degree * size / expit(log_odds).sum())
    is_linked = random.random((size, size)) < expit(log_odds)
    features = {"age": pa.array(age + 40), "town": pa.array(town)}
    return (
        link_data(size, *np.nonzero(is_linked if directed else np.triu(is_linked)), directed, features),
        positions,
        log_odds,
    )


def with_camps(data, seed=0):
    """Give links values near 2 within two camps and −2 across them. Return the data and the camps, which are ±1."""
    random = np.random.default_rng(seed)
    camps = random.choice([-1, 1], len(data))
    return replace(data, value=2.0 * camps[data.src] * camps[data.dst] + random.normal(0, 0.5, data.links)), camps
