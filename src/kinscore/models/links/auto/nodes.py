"""What is known of each node from the graph alone: its standing, and where it lies."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from kinscore.caching import cached_property
from kinscore.data import LinkData
from kinscore.graph import Weights
from kinscore.linalg.blocks import signs
from kinscore.models.links.neighbours import simple_scores
from kinscore.seeds import generator
from kinscore.stored import stored

RANKS, _POWER_STEPS = (4, 12, 32), 6
_PROBES, _RANGES = 32, (6, 24)
# A link's weight halves each time that this share of all the links has come after it.
_HALF_LIVES = (0.02, 0.2)
AGE = "age of links"


@stored("link_nodes")
@dataclass(frozen=True, eq=False)
class Nodes:
    """:param traits: by name, a number for each node.
    :param eigenvectors: of the regularised J, by falling size of the ``eigenvalues``.
    :param smoothed: for each range, noise that was smoothed so far, scaled to a length of one in every row.
    """

    traits: dict[str, np.ndarray]
    components: np.ndarray
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    smoothed: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, data: LinkData, seed: int) -> "Nodes":
        components = connected_components(data.undirected.to_scipy(), connection="strong")[1]
        traits = {name: each.astype(np.float32) for name, each in _traits(data, components).items()}
        return cls(traits, components, *_spectrum(data, seed), _smoothed(data, seed))

    def products(self, src: np.ndarray, dst: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs' entries of J at each of the ``RANKS``, and the most that each could be."""
        both = self.eigenvectors.take(src, axis=0)
        both *= self.eigenvectors.take(dst, axis=0)
        return both @ self._within, np.sqrt(self._squares.take(src, axis=0) * self._squares.take(dst, axis=0))

    @cached_property
    def _within(self) -> np.ndarray:
        return np.asarray((np.arange(len(self.eigenvalues))[:, None] < RANKS) * self.eigenvalues[:, None])

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.asarray(self.eigenvectors**2 @ np.abs(self._within))


def _traits(data: LinkData, components: np.ndarray) -> dict[str, np.ndarray]:
    graph, size = data.undirected, len(data)
    degrees, mean = graph.degrees, graph.row_standardised

    def at_both_ends(values: np.ndarray) -> np.ndarray:
        return np.bincount(data.src, values, size) + np.bincount(data.dst, values, size)

    links = np.maximum(at_both_ends(np.ones(data.links)), 1)
    shared = simple_scores(data, data.src, data.dst)["common_neighbours"]
    closure = at_both_ends(shared) / links / np.maximum(degrees - 1, 1)
    traits = {
        "degree": np.log(degrees + 0.5),
        "neighbours' degree": (first := mean @ np.log(degrees + 0.5)),
        "second neighbours' degree": mean @ first,
        "return chance": graph.return_chances,
        "clustering": closure,
        "neighbours' clustering": mean @ closure,
        "links in triangles": at_both_ends(shared > 0) / links,
        "component": np.log(np.bincount(components)[components] / size),
    }
    if data.directed:
        traits["out degree"], traits["in degree"] = np.log(data.degrees() + 0.5)
        traits["reciprocity"] = at_both_ends(data.find(data.dst, data.src) >= 0) / links
    if data.time is not None:
        # Age is counted in links and not in days, so that it needs no unit.
        age = 1 - np.searchsorted(np.sort(data.time), data.time, "right") / max(data.links, 1)
        traits |= {f"recent degree {each}": np.log(at_both_ends(0.5 ** (age / each)) + 0.01) for each in _HALF_LIVES}
        traits[AGE] = at_both_ends(age) / links
    return traits


def _spectrum(data: LinkData, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Subspace iteration. Adding the mean degree to each keeps small components and chains from taking every vector."""
    graph, rank = data.undirected, min(RANKS[-1], len(data))
    roots = 1 / np.sqrt(graph.degrees + max(graph.degrees.mean(), 1))
    matrix, block = Weights(graph, roots, roots), signs(generator(seed, "link spectrum"), len(data), rank)
    for _ in range(_POWER_STEPS):
        block = matrix @ (matrix @ block)
        squares, axes = np.linalg.eigh((block.T @ block).astype(float))
        block = block @ (axes * np.where(squares > 1e-6 * squares[-1], 1 / np.sqrt(np.abs(squares) + 1e-30), 0)).astype(
            np.float32
        )
    values, axes = np.linalg.eigh((block.T @ (matrix @ block)).astype(float))
    order = np.argsort(-np.abs(values), kind="stable")
    return values[order].astype(np.float32), block @ (axes[:, order] * np.sqrt(len(data))).astype(np.float32)


def _smoothed(data: LinkData, seed: int) -> tuple[np.ndarray, ...]:
    graph, found = data.undirected, []
    block, share = (
        signs(generator(seed, "link smoothing"), len(data), _PROBES),
        graph.degrees / max(graph.degrees.sum(), 1),
    )
    for step in range(1, _RANGES[-1] + 1):
        block = graph.row_standardised.product(block, scale=0.75, add=block, add_scale=0.25)
        if step in _RANGES:
            block -= share.astype(np.float32) @ block
            found.append(block / (np.linalg.norm(block, axis=1, keepdims=True) + np.float32(1e-30)))
    return tuple(found)
