"""What a job's other targets say of this one: a row's own values of them, and its neighbours'."""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.data import Dataset, Task
from kinscore.data.companions import targets_under
from kinscore.data.encoding import REACH
from kinscore.models.auto.coding import Coding
from kinscore.models.auto.evidence import Evidence
from kinscore.models.auto.first_layer import OWN, OWN_TARGETS
from kinscore.models.auto.linear_blend import regress_on, telling_sources
from kinscore.models.auto.links import Links
from kinscore.models.learners import Examples
from kinscore.stored import stored

NEIGHBOURS_TARGETS = "neighbours' other targets"
_FEWEST_LABELS = 10


@stored("other_targets")
@dataclass(frozen=True, eq=False)
class OtherTargets:
    """Two more sources, each a ridge regression on the other targets beside what the first layer and the labels say.

    :param centres: of each target's columns. An unknown value counts as the centre.
    :param scales: of each target.
    :param coefficients: for the row's own values, and for those with its neighbours'.
    """

    tasks: tuple[Task, ...]
    centres: tuple[np.ndarray, ...]
    scales: tuple[float, ...]
    coefficients: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, data: Dataset) -> "OtherTargets | None":
        usable = [each for each in data.companions if len(each.training_rows) >= _FEWEST_LABELS]
        known = [each.task.as_columns(each.target[each.training_rows]) for each in usable]
        centres = tuple(each.mean(axis=0) for each in known)
        scales = tuple(float(np.sqrt(each.var(axis=0).sum())) or 1.0 for each in known)
        return cls(tuple(each.task for each in usable), centres, scales) if usable else None

    def at(self, data: Dataset, links: Links, rows: np.ndarray) -> np.ndarray:
        """Return the rows' own values, then the means of the known ones at one hop and at two."""
        own, around = [], []
        targets = targets_under(self.tasks, data.companions)
        for task, target, centre, scale in zip(self.tasks, targets, self.centres, self.scales, strict=True):
            is_known, block = ~np.isnan(target), np.zeros((len(data), len(centre) + 1), np.float32)
            block[is_known, :-1] = np.clip((task.as_columns(target[is_known]) - centre) / scale, -2 * REACH, 2 * REACH)
            block[:, -1], walk = is_known, links.graph.relation.row_standardised
            own.append(block[rows, :-1])
            around += [each[rows] for each in links.known_means(block)]
            around.append((walk @ (walk @ block))[rows, :-1])
        return np.hstack([*own, *around], dtype=np.float32)

    def _inputs(self, evidence: Evidence) -> list[np.ndarray]:
        assert evidence.others is not None
        own = np.flatnonzero([name in OWN for name, _ in evidence.keys])
        parts = [(own, evidence.others[:, : sum(map(len, self.centres))])]
        parts.append((np.union1d(own, telling_sources(evidence.keys)), evidence.others))
        return [np.hstack([evidence.sources[:, :, at].reshape(len(each), -1), each]) for at, each in parts]

    def fit(
        self, evidence: Evidence, coding: Coding, examples: Examples, target: np.ndarray, folds: np.ndarray
    ) -> tuple["OtherTargets", Evidence]:
        """Return the fit, and the held-out evidence with its two sources."""
        fits = [
            regress_on(inputs, np.maximum(np.sqrt(np.mean(inputs**2, axis=0)), 0.1), target, examples.weight, folds)
            for inputs in self._inputs(evidence)
        ]
        coefficients, held_out = zip(*fits, strict=True)
        return replace(self, coefficients=coefficients), _extended(evidence, coding, list(held_out))

    def added_to(self, evidence: Evidence, coding: Coding) -> Evidence:
        said = [inputs @ each for inputs, each in zip(self._inputs(evidence), self.coefficients, strict=True)]
        return _extended(evidence, coding, said)


def _extended(evidence: Evidence, coding: Coding, said: list[np.ndarray]) -> Evidence:
    sources = np.dstack([evidence.sources, *(coding.linear(each) for each in said)]).astype(np.float32)
    return replace(evidence, keys=(*evidence.keys, (OWN_TARGETS, None), (NEIGHBOURS_TARGETS, None)), sources=sources)
