"""A model that is one tree, in each of the forms that it is read in."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.data.targets import one_target
from kinscore.errors import JobError
from kinscore.models import Fitted
from kinscore.models.trees import FittedTree
from kinscore.models.trees.columns import read_columns
from kinscore.rules.case import case_expression
from kinscore.rules.conditions import paths
from kinscore.rules.origins import origins_of
from kinscore.rules.outcomes import label_probabilities, outcomes
from kinscore.rules.spelling import Spelling, spelling_of
from kinscore.rules.wording import Wording, shown
from kinscore.validation import Scorer
from kinscore.validation.batches import hidden_together
from kinscore.validation.ranking import find_tree
from kinscore.warehouse.adbc.conversion import converted
from kinscore.warehouse.names import suggest
from kinscore.warehouse.session import sql_types

_LIKELIEST = 5


def one_tree(name: str, fitted: Fitted) -> FittedTree:
    if (found := find_tree(fitted)) is None:
        raise JobError(
            f"model: {name} is not one tree, so it has no rules or SQL. Fit clustering_tree or probability_tree."
        )
    return found


class ReadableTree:
    """``interval`` and ``threshold`` are those of a job's ``output``."""

    def __init__(self, scorer: Scorer, interval: float = 0.9, threshold: float = 0.5) -> None:
        self._scorer, self._fitted = scorer, one_tree(scorer.name, scorer.fitted)
        self.tree = self._fitted.tree
        self.origins = origins_of(self.tree.columns, scorer.sources)
        self.wording = Wording(self.tree, self.origins, scorer.task, scorer.complete)
        self._options = interval, threshold

    @cached_property
    def _outcomes(self) -> dict[str, pa.Array]:
        return outcomes(self._scorer, self.tree, *self._options)

    @cached_property
    def nodes(self) -> pa.Table:
        """Each node's rows, what it predicts, and its figures."""
        figures = {name: pa.array(each, mask=np.isnan(each)) for name, each in self.tree.figures.items()}
        return pa.table({"rows": self.tree.sizes.astype(np.int64), **(self._outcomes or self._likeliest()), **figures})

    def _likeliest(self) -> dict[str, pa.Array]:
        labels, probabilities = label_probabilities(self._scorer, self.tree)
        names, order = labels.to_pylist(), np.argsort(-probabilities, axis=1, kind="stable")[:, :_LIKELIEST]
        texts = [
            ", ".join(f"{names[at]} ({own[at]:.2f})" for at in top)
            for own, top in zip(probabilities, order, strict=True)
        ]
        return {"likeliest": pa.array(texts)}

    def rules(self) -> pa.Table:
        leaves, texts = zip(*((leaf, self.wording.rule(met)) for leaf, met in paths(self.tree)), strict=True)
        own = self.nodes.take(list(leaves))
        return pa.table({"leaf": leaves, "rule": texts} | {k: own[k] for k in own.column_names if k != "p_value"})

    def leaves(self) -> pa.Table:
        labels, probabilities = label_probabilities(self._scorer, self.tree)
        leaves = np.flatnonzero(self.tree.asks < 0)
        every = labels.take(np.tile(np.arange(len(labels)), len(leaves)))
        return pa.table(
            {"leaf": np.repeat(leaves, len(labels)), "label": every, "probability": probabilities[leaves].ravel()}
        )

    @property
    def columns(self) -> dict[str, pa.Array]:
        """What SQL can give for each node, the default first."""
        return self._outcomes | {"leaf": pa.array(np.arange(len(self.tree)))}

    def sql(self, dialect: str, column: str | None = None, label: object = None) -> str:
        spelling, tree = spelling_of(dialect), self.tree
        values, leaves = self._column(column, label), np.flatnonzero(tree.asks < 0)
        expression = case_expression(
            tree,
            dict(zip(leaves.tolist(), _literals(values.take(leaves), spelling), strict=True)),
            lambda each: spelling.condition(each, tree.columns[each.column], self.origins[each.column]),
        )
        return spelling.cast(expression, "DOUBLE") if values.type == pa.float64() else expression

    def _column(self, column: str | None, label: object) -> pa.Array:
        if label is None:
            if column is not None and column not in self.columns:
                raise JobError(f'column: this tree gives no "{column}". {suggest(str(column), self.columns)}')
            return self.columns[column or next(iter(self.columns))]
        if column not in (None, "probability"):
            raise JobError(f'label: it chooses a probability, so it cannot go with the column "{column}". Remove one.')
        labels, probabilities = label_probabilities(self._scorer, self.tree)
        names, wanted = [shown(each) for each in labels.to_pylist()], shown(label)
        if wanted not in names:
            raise JobError(f'label: this tree has no "{wanted}". {suggest(wanted, names)}')
        return pa.array(np.ascontiguousarray(probabilities[:, names.index(wanted)]))

    def inputs(self, data: Dataset) -> pa.Table:
        data = self._scorer.fitted.view(one_target(data).under(self._scorer.task))
        groups = hidden_together(data, np.flatnonzero(data.scored)) or [np.zeros(0, int)]
        table = pa.concat_tables(self._made(data.hide(group), group) for group in groups)
        return table.take(np.argsort(np.concatenate(groups)))

    def _made(self, data: Dataset, rows: np.ndarray) -> pa.Table:
        table, features = data.keys.take(rows), self._fitted.inputs(data)
        for column, origin in zip(self.tree.columns, self.origins, strict=True):
            if origin.is_made:
                # Reading it refuses a feature that is missing, or of another kind.
                (values,) = read_columns([column], features, rows)
                own = features[column.feature].take(rows).cast(pa.string()) if column.is_category else None
                table = table.append_column(origin.name, pa.array(values, from_pandas=True) if own is None else own)
        return table


def _literals(values: pa.Array, spelling: Spelling) -> list[str]:
    if values.type == pa.float64():
        return [spelling.double(each) for each in values.to_pylist()]
    if pa.types.is_integer(values.type):
        return list(map(str, values.to_pylist()))
    table = pa.table({"values": values})
    kind, texts = sql_types(table.schema)["values"], converted("model", table, {"values": "VARCHAR"})["values"]
    return [spelling.literal(each, kind) for each in texts.to_pylist()]


class ReadsTree(ABC):
    """What a fit and a saved model offer if they are one tree."""

    @abstractmethod
    def _tree_scorer(self) -> Scorer: ...

    @property
    def rules(self) -> pa.Table:
        """A row for each leaf: its number, its rule, its training rows, its scores and its autocorrelation."""
        return ReadableTree(self._tree_scorer()).rules()

    @property
    def leaves(self) -> pa.Table:
        """The ``probability`` of each ``label``, or class, in each ``leaf``."""
        return ReadableTree(self._tree_scorer()).leaves()

    def sql(
        self,
        dialect: str = "duckdb",
        column: str | None = None,
        *,
        label: Any = None,
        interval: float = 0.9,
        threshold: float = 0.5,
    ) -> str:
        """Return an expression on the nodes' table for a column of the scores, ``leaf``, or a label's probability."""
        return ReadableTree(self._tree_scorer(), interval, threshold).sql(dialect, column, label)

    def inputs(self, data: Dataset) -> pa.Table:
        """Return, for the rows to score, their keys and the columns that the SQL reads but the nodes' table lacks."""
        return ReadableTree(self._tree_scorer()).inputs(data)
