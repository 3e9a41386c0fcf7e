"""networkx graphs and SciPy matrices, in and out. Going in, they become tables of src, dst and weight."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from kinscore.errors import DataError
from kinscore.graph.relation import Relation

if TYPE_CHECKING:
    import networkx


def to_networkx(relation: Relation, ids: pa.Array | Sequence[Hashable]) -> "networkx.Graph":
    """Return a Graph, or a DiGraph whose edges run from a node to those it depends on, each with its ``weight``.

    Every node is there, under its id. Shared entities are listed as pairs.
    """
    import networkx

    names = ids.to_pylist() if isinstance(ids, pa.Array | pa.ChunkedArray) else list(ids)
    if len(set(names)) != relation.size or len(names) != relation.size:
        raise DataError(f"The relation has {relation.size:,} nodes, so it needs as many different ids.")
    links = relation.to_scipy().tocoo() if relation.directed else sparse.triu(relation.to_scipy())
    graph = networkx.DiGraph() if relation.directed else networkx.Graph()
    graph.add_nodes_from(names)
    src, dst = (map(names.__getitem__, rows.tolist()) for rows in (links.row, links.col))
    graph.add_weighted_edges_from(zip(src, dst, links.data.tolist(), strict=True))
    return graph


def from_scipy(matrix: Any, ids: pa.Array, directed: bool | None = None) -> tuple[pa.Table, bool]:
    """Return the edges of a square matrix whose rows have these ids, and whether they are directed.

    Entry [i, j] is how much i depends on j. By default a symmetric matrix is undirected, and its links keep
    their weights. A matrix of zeros and ones has no weights.
    """
    if matrix.shape != (len(ids), len(ids)):
        shape = " × ".join(f"{side:,}" for side in matrix.shape)
        raise DataError(f"the matrix is {shape}, but it needs a row and a column for each of the {len(ids):,} nodes.")
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"the matrix holds {matrix.dtype}, but a weight is a real number.")
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    is_symmetric = not (matrix != matrix.T).nnz
    directed = not is_symmetric if directed is None else directed
    links = sparse.triu(matrix) if is_symmetric and not directed else matrix.tocoo()
    weights = {} if (links.data == 1).all() else {"weight": links.data}
    return pa.table({"src": ids.take(links.row), "dst": ids.take(links.col)} | weights), directed


def from_networkx(
    graph: "networkx.Graph", directed: bool | None = None, weight: str | None = "weight", more: Sequence[str] = ()
) -> tuple[pa.Table, bool]:
    """Return the edges of any kind of networkx graph, and whether they are directed.

    ``weight`` and ``more`` name attributes of the edges, which become columns if any edge has them. As in
    networkx, an edge without a weight weighs 1.
    """
    directed = graph.is_directed() if directed is None else directed
    edges = list((graph.to_directed(as_view=True) if directed else graph).edges(data=True))
    columns = {end: _column([edge[at] for edge in edges], "nodes") for at, end in enumerate(("src", "dst"))}
    if any(pa.types.is_nested(column.type) for column in columns.values()):
        raise DataError("the graph's nodes must be the ids: integers, text or UUIDs. Use networkx.relabel_nodes.")
    for name, default in (weight, 1), *((name, None) for name in more):
        if name and (not edges or any(name in attributes for *_, attributes in edges)):
            columns[name] = _column([attributes.get(name, default) for *_, attributes in edges], f'"{name}" attributes')
    return pa.table(columns), directed


def networkx_ids(graph: "networkx.Graph") -> pa.Array:
    return _column(list(graph), "nodes")


def _column(values: list[Any], what: str) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise DataError(f"the graph's {what} must be plain values of one type: {error}") from None
