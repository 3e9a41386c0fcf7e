"""Graphs of several shapes, and tables of nodes whose targets depend on them."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.signal import lfilter

from benchmarks.whole_job import FEATURES
from kinscore.graph import EdgeList
from kinscore.linalg.series import resolvent
from tests import synthetic

LABELLED, TAGS, KINDS = 0.3, 12, 5
# In days. A size counts rows, so these tables have so many times fewer ids.
PERIODS = {"panel": 10, "series": 100}
_MORE_NUMBERS, _CATEGORIES = [f"z{at}" for at in range(188)], {"city": 1000, "plan": 12}


def grid(size, _random):
    side, node = isqrt(size), np.arange(size)
    src, dst = np.tile(node, 2), np.append(node + 1, node + side)
    is_inside = (dst < size) & np.append((node + 1) % side > 0, np.ones(size, bool))
    return src[is_inside], dst[is_inside]


def _by_popularity(size, count, random):
    """Draw by Zipf's law: the first has about one draw in log₂ ``size``."""
    return ((size + 1) ** random.random(count)).astype(int) - 1


def hubs(size, random):
    """No communities, and one node that is linked to about a fifth of the others."""
    order = random.permutation(size)
    return np.repeat(order, 4), order[_by_popularity(size, 4 * size, random)]


def bipartite(size, random):
    """Buyers and, for a tenth of the nodes, goods. Each buyer picks among the goods near its own taste."""
    goods = max(size // 10, 1)
    buyers = np.repeat(np.arange(goods, size), 4)
    return buyers, (buyers + _by_popularity(goods, len(buyers), random)) % goods


def components(size, random):
    """Separate groups of five nodes on average. One node in 25 is alone."""
    group = np.cumsum(random.random(size) < 0.2)
    src = np.repeat(np.arange(size), 2)
    return src, random.integers(*(np.searchsorted(group, group[src], side) for side in ("left", "right")))


@dataclass(frozen=True)
class Shape:
    pairs: Callable
    has_text_ids: bool = False
    is_wide: bool = False

    @property
    def features(self):
        return [*FEATURES, *_MORE_NUMBERS, *_CATEGORIES] if self.is_wide else FEATURES

    def tables(self, layout, size):
        """Return the nodes and the edges. ``layout`` is "graph", "acyclic", or one of ``PERIODS``."""
        random, periods = np.random.default_rng(size), PERIODS.get(layout, 1)
        count = size // periods
        src, dst = self.pairs(count, random)
        relation, features = EdgeList.from_pairs(count, src, dst), random.standard_normal((count * periods, 10))
        nodes = {"id": np.tile(np.arange(count), periods)} | dict(zip(FEATURES, features.T.copy(), strict=True))
        edges = {"src": src, "dst": dst}
        if layout == "acyclic":
            edges = {"src": np.maximum(src, dst), "dst": np.minimum(src, dst)}
        if layout not in PERIODS:
            nodes |= _targets(relation, features, random)
        else:
            days = (np.datetime64("2024-01-01") + np.arange(periods)).astype("datetime64[us]")
            nodes |= {"day": np.repeat(days, count)} | _targets_in_time(relation, features, random)
            edges["at"] = random.choice(days, len(src)) - np.timedelta64(periods // 2, "D")
        if self.is_wide:
            nodes |= {name: random.standard_normal(count * periods, np.float32) for name in _MORE_NUMBERS}
            nodes |= {name: _text(_by_popularity(most, count * periods, random)) for name, most in _CATEGORIES.items()}
        if self.has_text_ids:
            ids = _text(random.integers(2**62, size=count))
            nodes["id"], edges["src"], edges["dst"] = (
                ids.take(each) for each in (nodes["id"], edges["src"], edges["dst"])
            )
        return pa.table(nodes), pa.table(edges)


SHAPES = {
    "communities": Shape(synthetic.community_pairs),
    "grid": Shape(grid),
    "hubs": Shape(hubs),
    "bipartite": Shape(bipartite),
    "components": Shape(components),
    "text_ids": Shape(synthetic.community_pairs, has_text_ids=True),
    "wide": Shape(synthetic.community_pairs, is_wide=True),
}


def _text(numbers):
    return pc.binary_join_element_wise("key", pa.array(numbers).cast(pa.string()), "-")


def _targets(relation, features, random):
    own = features @ random.normal(0, 0.3, (features.shape[1], TAGS))
    fields = resolvent(relation.row_standardised, 0.8, own + random.standard_normal(own.shape), 1e-7)
    churned = synthetic.gibbs(relation, np.outer(own[:, 0], [0, 1]), 2.0, random, sweeps=20) == 1
    hidden, marks = random.random(len(own)) >= LABELLED, fields > np.quantile(fields, 0.8, axis=0)
    starts = np.append(0, np.cumsum((marks := marks & ~hidden[:, None]).sum(axis=1)))
    return {
        "amount": pa.array(fields[:, 0], mask=hidden),
        "complete": fields[:, 0].copy(),
        "churned": pa.array(churned, mask=hidden),
        "confirmed": churned & ~hidden,
        "kind": _text(pa.array(fields[:, :KINDS].argmax(axis=1), mask=hidden)),
        "tags": pa.ListArray.from_arrays(starts, _text(marks.nonzero()[1]), mask=pa.array(hidden)),
    }


def _targets_in_time(relation, features, random):
    """Shocks spread along the links and fade by day. The last day is unknown."""
    shocks = synthetic.autoregress(relation, 0.5, random.standard_normal(len(features)).reshape(relation.size, -1))
    amount = features @ random.normal(0, 0.5, features.shape[1]) + lfilter([1], [1, -0.6], shocks).T.ravel()
    hidden = np.arange(len(amount)) >= len(amount) - relation.size
    return {"amount": pa.array(amount, mask=hidden), "churned": pa.array(amount > 1, mask=hidden)}
