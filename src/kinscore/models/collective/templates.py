"""A Markov network's clique templates, and the network that they unroll into on a dataset."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array

from kinscore.data import Dataset
from kinscore.data.columns import category_codes, kind_of
from kinscore.errors import DataError, JobError
from kinscore.graph import SharedEntities, Weights
from kinscore.models.collective.propagation import Pairs
from kinscore.stored import stored

# With more pairs than this, strengths are rounded to these many bits, so that the pairs share a few tables.
_EXACT_PAIRS, _BITS = 500, 5


@stored("clique_template")
@dataclass(frozen=True)
class Template:
    """The links of a relation or, with ``across``, those of them whose ends differ in a feature."""

    relation: str
    across: str | None = None

    @property
    def name(self) -> str:
        return self.relation if self.across is None else f"{self.relation} across {self.across}"

    def is_shared(self, data: Dataset) -> bool:
        return isinstance(data.relations[self.relation], SharedEntities)

    def check(self, data: Dataset) -> None:
        if self.relation not in data.relations:
            raise JobError(f'model.templates: there is no relation "{self.relation}". Use {", ".join(data.relations)}.')
        if self.across is None:
            return
        column = data.features.columns.get(self.across)
        if column is None or kind_of(column) not in ("category", "number"):
            raise DataError(
                f'model.templates: across needs a feature with one value for each row, and "{self.across}" is not '
                "one. List it in features, as a category or a number, and do not let select drop it."
            )
        if self.is_shared(data):
            raise JobError(f'model.templates: across needs listed links, and "{self.relation}" has shared entities.')

    def coupling(self, data: Dataset) -> Weights:
        """J, or in a panel the mean over the past, since scaling by a row's dependants would look into the future."""
        self.check(data)
        relation = data.relations[self.relation]
        whole = relation.normalised if data.timeline is None else relation.row_standardised
        if self.across is None:
            return whole
        return replace(whole, relation=relation.across(category_codes(data.features.columns[self.across])))


@dataclass(frozen=True, eq=False)
class Unrolled:
    """The nodes, then a hidden node for each shared entity, and the pairs among them all.

    Links between the same two nodes make one pair, because two would be a loop.

    :param strengths: kinds of pair × templates × 2: how strongly a template holds from the pair's first node to its
        second, and back.
    :param entities: the template of each hidden node.
    """

    pairs: Pairs
    strengths: np.ndarray
    entities: np.ndarray

    @classmethod
    def of(cls, data: Dataset, templates: tuple[Template, ...]) -> "Unrolled":
        size, links, entities = len(data), [], []
        for at, template in enumerate(templates):
            src, dst, strengths, count = _cliques(data, template, size)
            links.append((src, dst, strengths, np.full(len(src), 2 * at)))
            entities.append(np.full(count, at))
            size += count
        src, dst, strengths, columns = (np.concatenate(each) for each in zip(*links, strict=True))
        keys, rows = np.unique(np.minimum(src, dst) * size + np.maximum(src, dst), return_inverse=True)
        if len(keys) > _EXACT_PAIRS:
            fractions, exponents = np.frexp(strengths.astype(np.float32))
            strengths = np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS).astype(float)
        table = coo_array((strengths, (rows, columns + (src > dst))), (len(keys), 2 * len(templates))).toarray()
        kinds = first = np.zeros(len(keys), np.int64)
        for column in table.T[table.any(axis=0)]:
            levels, codes = np.unique(column, return_inverse=True)
            _, first, kinds = np.unique(kinds * len(levels) + codes, return_index=True, return_inverse=True)
        pairs = Pairs.of(size, keys // size, keys % size, kinds)
        return cls(pairs, table[first].reshape(-1, len(templates), 2), np.concatenate(entities))

    def potentials(self, matrices: np.ndarray) -> np.ndarray:
        """Map a matrix for each template to one for each kind of pair."""
        return np.tensordot(self.strengths, np.stack([matrices, matrices.transpose(0, 2, 1)], axis=1), 2)

    def counts(self, by_kind: np.ndarray) -> np.ndarray:
        """The transpose of ``potentials``."""
        both = np.tensordot(self.strengths, by_kind, (0, 0))
        return both[:, 0] + both[:, 1].transpose(0, 2, 1)

    def with_entities(self, logits: np.ndarray, priors: np.ndarray) -> np.ndarray:
        """Add the hidden nodes' logits, given a row for each template."""
        return np.vstack([logits, priors[self.entities]])

    def held(self, labels: np.ndarray) -> np.ndarray:
        return np.append(labels, np.full(len(self.entities), -1)).astype(np.int32)


def _cliques(data: Dataset, template: Template, first_entity: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return the two ends and the strength of each clique, and the number of hidden nodes that they add."""
    coupling = template.coupling(data)
    listed, members = coupling.relation.structure()
    if template.is_shared(data):
        nodes, entities = (each.astype(np.int64) for each in members.tocoo().coords)
        entities, count = _apart(entities, data.origin[nodes], members.shape[1])
        return nodes, first_entity + entities, np.diff(members.indptr)[nodes] ** -0.5, count
    assert coupling.left is not None and coupling.right is not None
    links = listed.tocoo()
    keep = (links.row < links.col) | coupling.relation.directed
    src, dst = (each[keep].astype(np.int64) for each in links.coords)
    return src, dst, coupling.left[src] * links.data[keep] * coupling.right[dst], 0


def _apart(entities: np.ndarray, origins: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    """Move each further copy of a row to a further copy of its entity, where it cannot vote for itself."""
    keys = origins.astype(np.int64) * count + entities
    order = np.argsort(keys, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    added, places = np.unique((ranks * count + entities)[ranks > 0], return_inverse=True)
    entities = entities.copy()
    entities[ranks > 0] = count + places
    return entities, count + len(added)
