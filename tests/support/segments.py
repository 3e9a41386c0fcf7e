"""A graph of several countries, each with its own law, and a few links between them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array


def countries(sizes, seed=0, crossing=6):
    """Return nodes and edges. ``sizes`` is by country, and the countries' ids are mixed."""
    random, total = np.random.default_rng(seed), sum(sizes.values())
    code = random.permutation(np.repeat(range(len(sizes)), list(sizes.values())))
    members = np.split(np.argsort(code, kind="stable"), np.cumsum(list(sizes.values()))[:-1])
    src = np.concatenate([np.tile(own, 2) for own in members])
    dst = np.concatenate([np.roll(own, -step) for own in members for step in (1, 2)])
    ring = csr_array((np.full(len(src), 0.25), (src, dst)), shape=(total, total))
    x = random.normal(size=total)
    y = drive = np.where(code % 2, -1, 1) * x + random.normal(size=total) * 0.7
    for _ in range(20):
        y = drive + 0.7 * (ring @ y + ring.T @ y)
    is_unknown = random.random(total) < 0.3
    nodes = {
        "id": np.arange(total),
        "country": pa.array(list(sizes)).take(code),
        "x": x,
        "y": pa.array(y, mask=is_unknown),
        "truth": y,
        "shop": random.integers(0, 12, total),
        "east": random.random(total),
    }
    extra = random.integers(0, total, (2, crossing))
    return pa.table(nodes), pa.table({"src": np.append(src, extra[0]), "dst": np.append(dst, extra[1])})


def only(table, value, column="country"):
    return table.filter(table[column].is_null() if value is None else pc.equal(table[column], value))
