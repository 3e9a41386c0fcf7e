"""A first space, from the spectrum of the links and the degrees."""

import numpy as np
from scipy.sparse import csr_array

from kinscore.models.links.latent.geometry import EFFECTS
from kinscore.models.links.latent.space import Space
from kinscore.models.links.latent.variational import Problem

_SMOOTHINGS = 30


def _smooth_directions(matrix: csr_array, dimensions: int, random: np.random.Generator) -> np.ndarray:
    """Return directions that are smooth over a symmetric matrix of links, with a mean square of one along each axis.

    They are near its leading eigenvectors, and where there are more communities than axes each gets a random mixture.
    """
    degrees = abs(matrix).sum(axis=1)
    scale = (1 / np.sqrt(degrees + 1)).astype(np.float32)[:, None]
    scaled = csr_array(matrix.multiply(scale).multiply(scale.T), dtype=np.float32)
    trivial = np.sqrt(degrees / max(degrees.sum(), 1e-30)).astype(np.float32)
    block = random.standard_normal((len(degrees), dimensions), np.float32)
    for step in range(_SMOOTHINGS):
        block = scaled @ block + block / 2
        if step % 5 == 4:
            block -= np.outer(trivial, trivial @ block)
            sizes, axes = np.linalg.eigh((block.T @ block).astype(float))
            block = block @ (axes / np.sqrt(np.maximum(sizes, 1e-5 * sizes[-1] + 1e-30))).astype(np.float32)
    block[degrees == 0] = 0
    return block / np.sqrt(np.square(block).mean(axis=1, keepdims=True) + 1e-30)


def first_space(problem: Problem, size: int, dimensions: int, random: np.random.Generator) -> Space:
    links, geometry, is_binary = problem.links, problem.likelihood.geometry, problem.likelihood.is_binary
    matrix = csr_array((links.response, (links.src, links.dst)), shape=(size, size))
    both, table = matrix + matrix.T, np.zeros((size, EFFECTS + dimensions), np.float32)
    table[:, EFFECTS:] = problem.scale * _smooth_directions(both, dimensions, random)
    prior = np.append(np.zeros(EFFECTS), np.full(dimensions, problem.scale**2))
    for column in range(len(problem.of_nodes)):
        prior[column] = 0.5
        if is_binary:
            logs = np.log1p((matrix if geometry.directed else both).sum(axis=1 - column))
            table[:, column] = logs - logs.mean()
    spread = np.tile(problem.scale / 4 * (prior > 0), (size, 1)).astype(np.float32)
    return Space(geometry, table, spread, prior, np.zeros(len(problem.precision)))
