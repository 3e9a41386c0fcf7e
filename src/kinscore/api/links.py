"""The library's fits and saved models of the links themselves."""

from abc import ABC, abstractmethod
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore import artifacts
from kinscore.api.estimates import HasEstimates
from kinscore.caching import cached_property
from kinscore.data import LinkData
from kinscore.diagnostics.links.goodness import Goodness, goodness_of_fit
from kinscore.errors import JobError
from kinscore.job.parsing import parse_scored
from kinscore.job.targets import DEFAULT_TOP
from kinscore.linalg.threads import own_threads
from kinscore.loading.links import load_candidates
from kinscore.models.contract import Term
from kinscore.models.links.positions import aligned, positions_table
from kinscore.validation.links import (
    LeastExpected,
    LinkAssessment,
    LinkScorer,
    LinkTrainer,
    Request,
    Top,
    assess_links,
    score_links,
)
from kinscore.validation.links.assessment import link_coefficients


class ScoresLinks(ABC):
    @abstractmethod
    def _score(self, data: LinkData, request: Request, seed: int | None) -> pa.Table: ...

    def score(
        self,
        data: LinkData,
        *,
        top: int | None = None,
        where: Any = None,
        candidates: Any = None,
        least_expected: int | None = None,
        seed: int | None = None,
    ) -> pa.Table:
        """Score this or any other graph with the same features. The default is each node's top ten new links.

        :param where: marks the nodes to find new links for, in the order of ``data.ids``.
        :param candidates: a source of pairs of ids, as in a job, or anything that exports Arrow.
        :param seed: by default the fit's, or 0 for a saved model.
        """
        if not isinstance(data, LinkData):
            raise JobError(
                f'data: this is a model of links, so load it with task="links". It is a {type(data).__name__}.'
            )
        if (top is not None or where is not None) + (candidates is not None) + (least_expected is not None) > 1:
            raise JobError("score takes one of top (with where), candidates and least_expected.")
        if candidates is not None:
            return self._score(data, load_candidates(data, candidates), seed)
        if least_expected is not None:
            return self._score(data, LeastExpected(_count("least_expected", least_expected)), seed)
        return self._score(data, Top(_count("top", DEFAULT_TOP if top is None else top), _rows(data, where)), seed)


def _count(key: str, value: int) -> int:
    count: int = getattr(parse_scored({key: value}), key)
    return count


def _rows(data: LinkData, where: Any) -> np.ndarray | None:
    if where is None:
        return None
    marks = np.asarray(where)
    if marks.dtype != bool or marks.shape != (len(data),):
        raise JobError(f"where: must be True or False for each of the {len(data):,} nodes, in the order of data.ids.")
    return np.flatnonzero(marks)


class FitOfLinks(HasEstimates, ScoresLinks):
    """A fitted model of links. The folds run when something first needs them."""

    def __init__(self, trainer: LinkTrainer) -> None:
        self._trainer, self._fit = trainer, trainer.fit

    @property
    def model(self) -> str:
        return self._trainer.name

    @property
    def statistics(self) -> dict[str, float]:
        return self._fit.statistics()

    @property
    def remarks(self) -> list[str]:
        """What a run's log would say of this fit."""
        return self._fit.remarks()

    @cached_property
    def coefficients(self) -> pa.Table:
        return link_coefficients(self._fit, self._trainer.settings.level)

    @property
    def metrics(self) -> pa.Table:
        return self._assessment.metrics

    @cached_property
    @own_threads()
    def positions(self) -> pa.Table:
        """Each node's position, block and effects. Those that the model lacks are NULL."""
        return positions_table(self._trainer.data, self._fit.layout())

    @own_threads()
    def positions_like(self, earlier: Any) -> pa.Table:
        """Return ``positions``, turned and renumbered to agree with an earlier such table on the ids that both have."""
        return aligned(self.positions, pa.table(earlier), self._fit.layout().is_by_distance)

    @property
    def goodness_of_fit(self) -> pa.Table:
        """Degrees, shared partners and distances, beside those of simulated graphs. Empty if the model draws none."""
        return self._goodness.table

    @property
    def misses(self) -> str:
        """Where the simulated graphs are unlike the real one, in words."""
        return self._goodness.verdict

    @cached_property
    def _goodness(self) -> Goodness:
        return goodness_of_fit(self._fit, self._trainer.data, self._trainer.settings.seed)

    @own_threads()
    def simulate(self, count: int = 1, seed: int = 0) -> list[LinkData]:
        """Draw graphs on the same nodes. Each one's ``edges`` has its links by id."""
        if not isinstance(count, Integral) or count < 1:
            raise JobError(f"count: must be a whole number of graphs, at least 1, and not {count!r}.")
        if not (graphs := self._fit.simulate(self._trainer.data, count, seed)):
            raise JobError(f"{self.model} draws no graphs. Fit latent_space, ergm or block_model.")
        return graphs

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model for ``load_model``. It holds no ids."""
        artifacts.save(self._trainer.scorer, folder)

    @cached_property
    def _assessment(self) -> LinkAssessment:
        return assess_links(self._trainer.data, self._trainer.training, self._trainer.settings)

    def _terms(self) -> list[Term]:
        return self._fit.terms()

    def _score(self, data: LinkData, request: Request, seed: int | None) -> pa.Table:
        is_undated = isinstance(request, LeastExpected) and self._fit.rule.reads_time
        trainer = self._trainer.undated if is_undated else self._trainer
        fit = trainer.fit if data is trainer.data else None
        return score_links(trainer.scorer, data, request, fit, trainer.settings.seed if seed is None else seed)


class SavedLinkModel(ScoresLinks):
    """It holds nothing about any node, so it infers positions or blocks from the graph that it scores."""

    def __init__(self, scorer: LinkScorer) -> None:
        self._scorer = scorer

    def _score(self, data: LinkData, request: Request, seed: int | None) -> pa.Table:
        return score_links(self._scorer, data, request, seed=seed or 0)
