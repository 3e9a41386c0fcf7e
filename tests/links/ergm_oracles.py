"""The statistics of a graph from their definitions, on dense matrices, and sums over every graph on a few nodes."""

import numpy as np
from scipy.special import comb, softmax


def weighted(counts, decay):
    return np.exp(decay) * (1 - (1 - np.exp(-decay)) ** counts)


def structure(graphs, directed):
    """Return the structural statistics of a matrix, or of a stack of them, by statnet's names."""
    paths, times = graphs @ graphs, 1 if directed else 2
    degrees = {"o": graphs.sum(axis=-1), "i": graphs.sum(axis=-2)} if directed else {"": graphs.sum(axis=-1)}

    def total(cells):
        return cells.sum(axis=(-1, -2))

    return {
        "edges": total(graphs) / times,
        "mutual": total(graphs * graphs.mT) / 2,
        "triangle": total(graphs * paths) + total(graphs.mT * paths) / 3 if directed else total(graphs * paths) / 6,
        f"gwesp{'.OTP' * directed}.fixed.0.5": total(graphs * weighted(paths, 0.5)) / times,
        **{f"gw{side}deg.fixed.0.7": weighted(each, 0.7).sum(axis=-1) for side, each in degrees.items()},
        **{f"{side or 'k'}star{k}": comb(each, k).sum(axis=-1) for side, each in degrees.items() for k in (2, 3)},
    }


def every_graph(size, directed):
    src, dst = np.nonzero(~np.eye(size, dtype=bool)) if directed else np.triu_indices(size, 1)
    graphs = np.zeros((2 ** len(src), size, size))
    graphs[:, src, dst] = np.arange(len(graphs))[:, None] >> np.arange(len(src)) & 1
    return graphs if directed else graphs + graphs.mT


def moments(statistics, coefficients):
    chances = softmax(statistics @ coefficients)
    mean = chances @ statistics
    return mean, (statistics.T * chances) @ statistics - np.outer(mean, mean)


def exact_maximum(statistics, observed):
    """Return the maximum likelihood estimate and its errors, given the statistics of every graph."""
    coefficients = np.zeros(len(observed))
    for _ in range(25):
        mean, covariance = moments(statistics, coefficients)
        coefficients += np.clip(np.linalg.solve(covariance, observed - mean), -1, 1)
    assert np.allclose(mean, observed)
    return coefficients, np.sqrt(np.linalg.inv(covariance).diagonal())
