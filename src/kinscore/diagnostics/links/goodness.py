"""Whether the graphs that a fit simulates are like the one that it was fitted to (Hunter, Goodreau and Handcock)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kinscore.data import LinkData
from kinscore.diagnostics.links.degrees import degrees_of, floors_up_to, shares_by_bin
from kinscore.diagnostics.links.patterns import shared_partners
from kinscore.diagnostics.verdict import Row
from kinscore.linalg.threads import own_threads
from kinscore.models.links import LinkFit
from kinscore.progress import counted
from kinscore.records import to_table
from kinscore.seeds import generator

GOODNESS = pa.schema(
    [("statistic", pa.string()), ("least", pa.int64()), ("most", pa.int64())]
    + [(name, pa.float64()) for name in ("observed", "simulated", "lower", "upper")]
)
MAX_HOPS = 16
# The range of 39 draws holds a fortieth with probability 0.95.
_FEWEST_DRAWS, _MOST_DRAWS = 2, 39
# The simulations have about this many nodes and links in all.
_DRAWN = 1_000_000
_SAMPLED_LINKS = 100_000
# Distances are measured to 64 nodes at a time, and more often on a graph whose nodes and links go into this.
_SEARCHED, _MOST_SEARCHES = 50_000, 8
# A smaller gap between two shares is no miss, however certain it is.
_MATTERS = 0.05
# What is missed, and what a share is of.
_WORDS = {
    "degree": ("the degrees", "nodes have {} or more links"),
    "out_degree": ("the out-degrees", "nodes send {} or more links"),
    "in_degree": ("the in-degrees", "nodes receive {} or more links"),
    "shared_partners": ("the triangles", "links have {} or more shared partners"),
    "distance": ("the distances", "pairs are {} or more hops apart, or not connected"),
}


@dataclass(frozen=True)
class Goodness:
    """:param table: the share of nodes, links or pairs in each bin, with the simulations' mean and range."""

    table: pa.Table
    verdict: str
    simulations: int = 0


@own_threads()
def goodness_of_fit(fit: LinkFit, data: LinkData, seed: int = 0) -> Goodness:
    """Compare the degrees, the edgewise shared partners and the geodesic distances. Large graphs are sampled."""
    count = int(np.clip(_DRAWN // (len(data) + data.links), _FEWEST_DRAWS, _MOST_DRAWS))
    graphs = fit.simulate(data, count, seed)
    if not (count := len(graphs)):
        return Goodness(GOODNESS.empty_table(), "This model simulates no graphs, so its goodness of fit is not known.")
    searches = int(np.clip(_SEARCHED // (len(data) + data.links), 1, _MOST_SEARCHES))
    targets = generator(seed, "distances").choice(len(data), min(len(data), 64 * searches), replace=False)
    tallies = [_tallies(data, targets, seed)]
    # Each graph is let go with the matrices that measuring it has built.
    tallies += [_tallies(graphs.pop(), targets, seed) for _ in counted("Simulated graphs", range(count))]
    rows, misses = list[Row](), list[str]()
    for name in tallies[0]:
        own = [each[name] for each in tallies]
        floors = np.arange(1, MAX_HOPS + 2) if name == "distance" else floors_up_to(max(map(len, own)) - 1)
        shares = np.array([shares_by_bin(each, floors) for each in own])
        rows += _rows(name, floors, shares)
        misses += _miss(name, floors, shares)
    fine = "Graphs simulated from the model are like this one in their degrees, shared partners and distances."
    return Goodness(to_table(rows, GOODNESS), " ".join(misses) or fine, count)


def _tallies(data: LinkData, targets: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    partners = shared_partners(data, _SAMPLED_LINKS, generator(seed, "shared partners"))
    counts = degrees_of(data) | {"shared_partners": partners}
    return {name: np.bincount(each, minlength=1) for name, each in counts.items()} | {"distance": _hops(data, targets)}


def _hops(data: LinkData, targets: np.ndarray) -> np.ndarray:
    """Count the other nodes by their distance to each target. The last count is of those further than ``MAX_HOPS``.

    A node has a bit for each target, set once it is known to reach it, so one pass over the links serves them all.
    """
    graph, places = data.graph, np.arange(len(targets), dtype=np.uint64)
    senders = np.flatnonzero(np.diff(graph.starts))
    reached = np.zeros((-(-len(targets) // 64), len(data)), np.uint64)
    reached[places // 64, targets] = 1 << places % 64
    within = [len(targets)]
    while len(within) <= MAX_HOPS and len(senders) and (len(within) < 2 or within[-1] > within[-2]):
        reached[:, senders] |= np.bitwise_or.reduceat(reached.take(graph.neighbours, 1), graph.starts[senders], axis=1)
        within.append(int(np.bitwise_count(reached).sum()))
    within += [within[-1]] * (MAX_HOPS + 1 - len(within))
    return np.diff([len(targets), *within, len(targets) * len(data)])


def _rows(name: str, floors: np.ndarray, shares: np.ndarray) -> Iterator[Row]:
    """The first of the ``shares`` is the observed. Bins past the last that any graph reaches are left out."""
    is_open = name == "distance"
    last = np.flatnonzero(shares[:, : len(floors) - 1].any(axis=0)).max(initial=0)
    ceilings = [*(floors[1:] - 1).tolist(), None]
    for at in (*range(last + 1), *[len(floors) - 1] * is_open):
        observed, drawn = shares[0, at], shares[1:, at]
        figures = {"observed": observed, "simulated": drawn.mean(), "lower": drawn.min(), "upper": drawn.max()}
        yield {"statistic": name, "least": floors[at], "most": ceilings[at]} | figures


def _miss(name: str, floors: np.ndarray, shares: np.ndarray) -> Iterator[str]:
    """The graph is missed if, by Kolmogorov's distance, it is further from the others than any simulation is."""
    above = np.cumsum(shares[:, ::-1], axis=1)[:, ::-1]
    others = (above.sum(axis=0) - above) / (len(above) - 1)
    gaps = np.abs(above - others)
    if gaps[0].max() > max(_MATTERS, gaps[1:].max()):
        at, (what, words) = gaps[0].argmax(), _WORDS[name]
        yield (
            f"The model misses {what}: {above[0, at]:.0%} of {words.format(floors[at])}, "
            f"against {others[0, at]:.0%} in its simulations."
        )
