"""Everything that one graph says about a pair, as named columns."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import LinkData
from kinscore.data.pair_covariates import PairCovariates, row_products
from kinscore.models.links.auto.nodes import RANKS, Nodes
from kinscore.models.links.auto.walks import LENGTHS, walks
from kinscore.models.links.constant import base_log_odds
from kinscore.models.links.contract import LinkFit
from kinscore.models.links.neighbours import shared_neighbours, simple_scores
from kinscore.stored import stored


@stored("link_evidence")
@dataclass(frozen=True, eq=False)
class Evidence:
    """:param fits: of the other models, by name."""

    nodes: Nodes
    fits: dict[str, LinkFit]

    def of(self, data: LinkData, covariates: PairCovariates, src: np.ndarray, dst: np.ndarray) -> dict[str, np.ndarray]:
        """An undirected pair's first end is the one with fewer links, so its order changes nothing."""
        degrees, nodes = data.undirected.degrees, self.nodes
        if not data.directed:
            src, dst = data.oriented(src, dst)
            src, dst = np.where(degrees[src] > degrees[dst], (dst, src), (src, dst))
        found = {name: fit.log_odds(data, src, dst) - base_log_odds(data) for name, fit in self.fits.items()}
        found |= _paths(data, src, dst) | _places(nodes, src, dst)
        found |= {
            f"{name} of {end}": each[rows]
            for name, each in nodes.traits.items()
            for end, rows in (("src", src), ("dst", dst))
        }
        return found | dict(zip(covariates.names, covariates(src, dst).T, strict=True))


def _paths(data: LinkData, src: np.ndarray, dst: np.ndarray) -> dict[str, np.ndarray]:
    simple, degrees = simple_scores(data, src, dst), data.undirected.degrees
    found = {name: np.log1p(each) for name, each in simple.items()}
    found["jaccard"] = np.sqrt(simple["common_neighbours"] / np.maximum(degrees[src] + degrees[dst], 1))
    masses = walks(data, src, dst).T
    # As a multiple of what a walk that had forgotten its start would give.
    lifts = masses * (degrees.sum() / np.sqrt(np.maximum(simple["preferential_attachment"], 1)))
    found |= {f"walks of {length}": np.log(each + 0.01) for length, each in zip(LENGTHS, lifts, strict=True)}
    found["walks"] = np.log(lifts.sum(axis=0) + 0.01)
    found["short walks"] = np.log(masses[:3].sum(axis=0) + 1e-6)
    found["distance"] = np.where(masses.any(axis=0), (masses > 0).argmax(axis=0), len(LENGTHS))
    if data.directed:
        found["reciprocated"] = data.find(dst, src) >= 0
        ways = {"out": data.graph, "in": data.graph.transposed}
        for first, second in ((first, second) for first in ways for second in ways):
            found[f"shared {first} and {second}"] = np.log1p(
                shared_neighbours(data, src, dst, (ways[first], ways[second]))[:, 0]
            )
    return found


def _places(nodes: Nodes, src: np.ndarray, dst: np.ndarray) -> dict[str, np.ndarray]:
    found = {"same component": nodes.components[src] == nodes.components[dst]}
    found |= {f"smoothed {at}": row_products(each, each, src, dst) for at, each in enumerate(nodes.smoothed)}
    products, lengths = nodes.products(src, dst)
    for at, rank in enumerate(RANKS):
        found[f"rank {rank}"] = np.arcsinh(10 * products[:, at])
        found[f"cosine at rank {rank}"] = products[:, at] / (lengths[:, at] + 1e-12)
    return found
