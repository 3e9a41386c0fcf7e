"""Gather every source's word on pairs of a row and a label, a block of labels at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.special import logit

from kinscore.data import Dataset
from kinscore.data.design import Design
from kinscore.linalg.logistic import logistic
from kinscore.models.auto.evidence import Evidence
from kinscore.models.auto.links import Links
from kinscore.models.auto.spreading import LABELS, Key, Spreading
from kinscore.models.multilabel.first_layer import FEATURES, as_design
from kinscore.models.multilabel.marks import LabelRule, Marks, blocks, task_of
from kinscore.stored import stored

PRIOR, OTHER_LABELS = "the label's share", "neighbours' other labels"

# Neighbours' labels speak for other labels through this many leading components, of this many labels.
_COMPONENTS, _COMPONENT_LABELS = 48, 400
# The share of the prior that is mixed into a vote before its log-odds are taken.
_DOUBT = 0.15


def components(marks: Marks) -> csr_array:
    """Return the leading principal axes of the busiest labels, labels × components."""
    busiest, axes = marks.busiest(_COMPONENT_LABELS), np.zeros((len(marks.prior), _COMPONENTS), np.float32)
    matrix, prior = marks.matrix[:, busiest], marks.prior[busiest]
    products = (matrix.T.multiply(marks.weight) @ matrix).toarray() / marks.weight.sum()
    leading = np.linalg.eigh(products - np.outer(prior, prior))[1][:, ::-1][:, :_COMPONENTS]
    axes[busiest, : leading.shape[1]] = leading
    return csr_array(axes[:, : leading.shape[1]])


def known_marks(data: Dataset) -> csc_array:
    """Return a 0/1 matrix with a row for each node, which is empty where its labels are unknown."""
    known = task_of(data).as_sparse(data.target[data.labelled]).tocoo()
    cells = np.flatnonzero(data.labelled)[known.row], known.col
    return csc_array((known.data, cells), (len(data), known.shape[1]), np.float32)


def around(data: Dataset, links: Links, axes: csr_array, prior: np.ndarray) -> Design:
    """Return the components of each node's neighbours' labels, along each direction. Its own are no part of them."""
    known = np.column_stack([(known_marks(data) @ axes).toarray() - prior @ axes, np.ones(len(data))])
    means = links.known_means((known * data.labelled[:, None]).astype(np.float32))
    return as_design(np.hstack(means, dtype=np.float32))


@stored("label_sources")
@dataclass(frozen=True, eq=False)
class Sources:
    """:param rules: the learners by name.
    :param share: of the nodes that were labelled at the fit.
    """

    rules: dict[str, LabelRule]
    prior: np.ndarray
    share: float

    def gather(
        self, data: Dataset, links: Links, designs: dict[str, Design], rows: np.ndarray, labels: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Evidence]]:
        """Yield blocks of labels, each with its evidence, in changes to the prior's log-odds."""
        marks, visible = known_marks(data), data.labelled
        inputs = {name: rule.inputs(designs[name]) for name, rule in self.rules.items()}
        for block in blocks(labels, len(data)):
            prior = self.prior[block].astype(np.float32)
            margins = {name: each.dot(self.rules[name].coefficients[:, block]) for name, each in inputs.items()}
            predicted = logistic(np.mean([each for name, each in margins.items() if name in FEATURES], axis=0)) - prior
            known = (marks[:, block].toarray(order="C") - prior) * visible[:, None]
            values = {LABELS: known, "residuals": known - predicted * visible[:, None]}
            beliefs = np.where(visible[:, None], known, predicted)
            spread = Spreading(visible, values, beliefs, self.share, rows).along(links)
            sources: dict[Key, np.ndarray] = {(PRIOR, None): np.tile(logit(prior), (len(rows), 1))}
            sources |= {(name, None): each[rows] - logit(prior) for name, each in margins.items()}
            for key, votes in spread.sources.items():
                is_residual = key[0].startswith("residuals")
                sources[key] = _change(prior + predicted[rows] if is_residual else prior, votes)
            stacked = np.stack(list(sources.values()), axis=-1, dtype=np.float32)
            yield block, Evidence(tuple(sources), stacked, np.column_stack(spread.amounts))


def _change(start: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return the change in the log-odds that adding votes to a probability stands for."""
    start, moved = np.clip(start, 1e-6, 1 - 1e-6), votes / (1 + _DOUBT)
    least = np.float32(_DOUBT / 2)
    return np.asarray(np.log(np.maximum(1 + moved / start, least) / np.maximum(1 - moved / (1 - start), least)))
