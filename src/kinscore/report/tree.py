"""What the report shows of a tree, as plain text that does not grow with it."""

import heapq
from typing import Any

import numpy as np

from kinscore.errors import JobError
from kinscore.report.formats import number, shortened
from kinscore.rules import ReadableTree
from kinscore.rules.conditions import leaves_below, sides
from kinscore.rules.wording import shown

_MAX_DRAWN_LEAVES = 32
_MAX_DRAWN_DEPTH = 10
_MAX_RULES = 200
_MAX_SQL = 100_000
_MAX_CELL, _MAX_BOX = 1000, 90
_SHADES = 5


def of_tree(readable: ReadableTree) -> dict[str, Any]:
    rules = readable.rules()
    largest = rules.sort_by([("rows", "descending")]).slice(0, _MAX_RULES)
    return {
        "leaves": len(rules),
        "figures": [name for name in readable.tree.figures if name != "p_value"],
        "made": [origin.name for origin in readable.origins if origin.is_made],
        "drawing": _Drawing(readable).box(0, "All training rows"),
        "shaded_by": _shaded_by(readable),
        "columns": rules.column_names,
        "rules": [[shortened(_cell(*pair), _MAX_CELL) for pair in row.items()] for row in largest.to_pylist()],
        "gives": next(iter(readable.columns)),
        **_sql(readable),
    }


def _sql(readable: ReadableTree) -> dict[str, str]:
    try:
        sql = readable.sql("duckdb")
    except JobError as error:
        return {"no_sql": str(error)}
    return {"sql": sql} if len(sql) <= _MAX_SQL else {"no_sql": "The SQL is too long for this page."}


def _cell(name: str, value: object) -> str:
    if value is None or isinstance(value, float):
        return number(value)
    return f"{value:,}" if name == "rows" else shown(value)


def _shaded_by(readable: ReadableTree) -> str | None:
    columns = readable.columns
    is_number = "lower" in columns
    return next((name for name in ("probability", "score", *["prediction"] * is_number) if name in columns), None)


class _Drawing:
    """The largest nodes are opened first, until the drawing is full."""

    def __init__(self, readable: ReadableTree) -> None:
        self._readable, self._tree, self._below = readable, readable.tree, leaves_below(readable.tree)
        self._opened: set[int] = set()
        waiting = [(0, 0, 0)]
        while waiting and len(self._opened) + 1 < _MAX_DRAWN_LEAVES:
            _, node, depth = heapq.heappop(waiting)
            if self._tree.asks[node] >= 0 and depth < _MAX_DRAWN_DEPTH:
                self._opened.add(node)
                for child in self._tree.children[node].tolist():
                    heapq.heappush(waiting, (-int(self._tree.sizes[child]), child, depth + 1))
        self._shades = np.zeros(len(self._tree), int)
        if name := _shaded_by(readable):
            values = readable.columns[name].to_numpy()
            self._shades = np.digitize(values, np.linspace(values.min(), values.max(), _SHADES + 1)[1:-1], right=True)

    def box(self, node: int, question: str) -> dict[str, Any]:
        (own,) = self._readable.nodes.slice(node, 1).to_pylist()
        cells = {name: _cell(name, value) for name, value in own.items()}
        main = next(name for name in ("prediction", "score", "likeliest") if name in cells)
        chance = next((f" · {name} {cells[name]}" for name in ("probability", "confidence") if name in cells), "")
        figures = [
            f"{name} {cells[name]}" for name in self._tree.figures if name != "p_value" and own[name] is not None
        ]
        figures += [f"split's p {own['p_value']:.2g}"] if own.get("p_value") is not None else []
        is_open, is_leaf = node in self._opened, self._tree.asks[node] < 0
        below = zip(self._tree.children[node].tolist(), sides(self._tree, node), strict=True) if is_open else ()
        return {
            "question": shortened(question, _MAX_BOX),
            "outcome": shortened(cells[main], _MAX_BOX) + chance,
            "figures": [f"{cells['rows']} rows", *figures],
            "ending": "" if is_open else f"leaf {node}" if is_leaf else f"{self._below[node]:,} leaves below",
            "shade": int(self._shades[node]),
            "children": [self.box(child, self._readable.wording.phrase(side)) for child, side in below],
        }
