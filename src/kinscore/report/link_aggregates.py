"""What the pictures of a graph and of a model of its links need. They name no node, and do not grow with the data."""

import numpy as np
import pyarrow as pa

from kinscore.data import LinkData
from kinscore.diagnostics.links.degrees import chance_degrees, degrees_of, floors_up_to
from kinscore.diagnostics.links.goodness import goodness_of_fit
from kinscore.linalg.threads import own_threads
from kinscore.models.links import Layout, LinkFit
from kinscore.report.aggregates import Aggregate
from kinscore.seeds import generator

_DRAWN_NODES = 1500
_DRAWN_LINKS = 1500
_DRAWN_BLOCKS = 24


def of_graph(data: LinkData) -> Aggregate:
    """The share of nodes with at least each degree, from one up."""
    found = {}
    for name, degrees in (degrees_of(data) | {"chance": chance_degrees(data)}).items() if data.links else ():
        floors = floors_up_to(degrees.max())[1:-1]
        above = np.cumsum(np.bincount(degrees)[::-1])[::-1] / len(data)
        found[name] = [[int(floor), float(above[floor])] for floor in floors]
    return {"degrees": found}


@own_threads()
def of_layout(data: LinkData, layout: Layout, seed: int) -> Aggregate:
    found = {}
    if layout.positions is not None and layout.positions.shape[1] and data.links:
        found["positions"] = _positions(data, layout.positions, layout.blocks, seed)
    if layout.blocks is not None and layout.block_matrix is not None:
        sizes = np.bincount(layout.blocks)
        count = min(len(sizes), _DRAWN_BLOCKS)
        shown = np.nan_to_num(layout.block_matrix[:count, :count])
        found["blocks"] = {"sizes": sizes[:count].tolist(), "count": len(sizes), "matrix": shown.tolist()}
        found["blocks"] |= {"density": data.density}
    return found


def of_fit(data: LinkData, fit: LinkFit, reliability: pa.Table, seed: int) -> Aggregate:
    found = of_layout(data, fit.layout(), seed) | {"loss": "log loss", "reliability": {"bins": reliability.to_pylist()}}
    if (goodness := goodness_of_fit(fit, data, seed)).simulations:
        found["goodness"] = vars(goodness) | {"table": goodness.table.to_pylist()}
    return found


def _positions(data: LinkData, positions: np.ndarray, blocks: np.ndarray | None, seed: int) -> Aggregate:
    """A sample of the linked nodes on its two principal axes."""
    random, linked = generator(seed, "drawing"), np.flatnonzero(~data.isolated)
    rows = random.choice(linked, min(len(linked), _DRAWN_NODES), replace=False)
    centred = np.pad(positions[rows] - positions[rows].mean(axis=0), ((0, 0), (0, 1)))
    _, spread, axes = np.linalg.svd(centred, full_matrices=False)
    places = np.full(len(data), -1)
    places[rows] = np.arange(len(rows))
    # Few of a sample's links lie within it, so they are drawn only if all can be.
    is_small = len(rows) == len(linked) and data.links <= _DRAWN_LINKS
    return {
        "points": (centred @ axes[:2].T).round(4).tolist(),
        "blocks": None if blocks is None else blocks[rows].tolist(),
        "links": sorted(np.column_stack([places[data.src], places[data.dst]]).tolist()) if is_small else [],
        "of": len(linked),
        "dimensions": positions.shape[1],
        "share": float(np.sum(spread[:2] ** 2) / (np.sum(spread**2) or 1)),
    }
