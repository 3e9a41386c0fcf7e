"""Hoff, Raftery and Handcock's latent space models, with sender and receiver effects.

    log-odds of a link from i to j = α + βᵀxᵢⱼ + sᵢ + rⱼ + closeness(zᵢ, zⱼ)

A link's value is normal about a predictor of the same form. It has its own positions, since foes are close by presence
and far apart by value.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kinscore.data import LinkData
from kinscore.errors import DataError
from kinscore.models.links.contract import LinkModel, LinkRule
from kinscore.models.links.latent.design import Columns, PairDesign
from kinscore.models.links.latent.errors import covariance
from kinscore.models.links.latent.fitted import LatentFit, Part, value_columns
from kinscore.models.links.latent.geometry import Geometry
from kinscore.models.links.latent.likelihood import Likelihood, Pairs
from kinscore.models.links.latent.locality import Renumbered
from kinscore.models.links.latent.narrowing import settle
from kinscore.models.links.latent.sampler import sample
from kinscore.models.links.latent.space import Space
from kinscore.models.links.latent.variational import Problem
from kinscore.models.links.sampling import weighted_non_links
from kinscore.seeds import generator
from kinscore.stored import stored

_BATCHES = 4
_LEAST_CONTROLS, _ENOUGH_FOR_INTERCEPT = 2500, 1_000_000
_MOST_EXACT_PAIRS, _MOST_BAYES_NODES = 25_000_000, 500


@stored("latent_parameters")
@dataclass(frozen=True, eq=False)
class Parameters:
    """What a part has learnt about pairs in general."""

    design: PairDesign
    prior: np.ndarray
    coefficients: np.ndarray
    centre: float
    unit: float

    @classmethod
    def of(cls, part: Part) -> "Parameters":
        return cls(part.design, part.space.prior, part.space.coefficients, part.centre, part.unit)


@stored("latent_space")
@dataclass(frozen=True)
class LatentSpace(LinkModel):
    """:param controls: the unlinked pairs that a step of the case-control likelihood takes for each link."""

    geometry: Literal["distance", "projection"] = "distance"
    dimensions: int | None = None
    effects: bool = True
    likelihood: Literal["exact", "case_control"] | None = None
    estimator: Literal["variational", "bayes"] = "variational"
    controls: float = 3
    draws: int = 1000

    def check(self, data: LinkData) -> None:
        if not data.links:
            raise DataError("latent_space needs at least one link to place the nodes by, and the edges have none.")
        if self.estimator == "bayes" and len(data) > _MOST_BAYES_NODES:
            raise DataError(
                f"estimator: bayes is for up to {_MOST_BAYES_NODES} nodes, not {len(data):,}. Leave it out."
            )
        if self.likelihood == "exact" and data.pairs > _MOST_EXACT_PAIRS:
            raise DataError(
                f"likelihood: exact is for up to {_MOST_EXACT_PAIRS:,} pairs, not {data.pairs:,}. Leave it out."
            )

    def fit(self, data: LinkData, seed: int = 0, *, final: bool = True) -> LatentFit:
        self.check(data)
        return _Fitting(self, data, seed, final).fit()


@stored("latent_rule")
@dataclass(frozen=True, eq=False)
class LatentRule(LinkRule):
    """The coefficients, the dimensions and the prior. Another graph's positions are always variational."""

    model: LatentSpace
    directed: bool
    presence: Parameters
    value: Parameters | None

    def on(self, data: LinkData, seed: int = 0) -> LatentFit:
        if data.directed != self.directed:
            raise DataError("edges.directed is not what it was when latent_space was trained. Train it again.")
        model = replace(self.model, estimator="variational")
        model.check(data)
        return _Fitting(model, data, seed, final=False, rule=self).fit()


@dataclass(frozen=True, eq=False)
class _Fitting:
    model: LatentSpace
    data: LinkData
    seed: int
    final: bool
    rule: LatentRule | None = None

    @property
    def _controls(self) -> int:
        return max(int(self.model.controls * self.data.links), _LEAST_CONTROLS)

    @property
    def _is_exact(self) -> bool:
        if self.model.likelihood == "exact" or self.model.estimator == "bayes":
            return True
        batches = 1 if self.model.likelihood else _BATCHES + 1
        return self.data.pairs - self.data.links <= batches * self._controls

    def fit(self) -> LatentFit:
        presence = self._presence()
        value = self._value(presence.space)
        learnt = Parameters.of(presence), Parameters.of(value) if value else None
        rule = self.rule or LatentRule(self.model, self.data.directed, *learnt)
        return LatentFit(rule, presence, value, self._is_exact)

    def _presence(self) -> Part:
        local = Renumbered.of(self.data)
        data, columns, known = local.graph, local.columns, self.rule.presence if self.rule else None
        fresh = self._controls if columns else min(self._controls, _ENOUGH_FOR_INTERCEPT)
        counts = [data.pairs] if self._is_exact else [*[self._controls] * _BATCHES, fresh]
        drawn, rare = [], [] if self._is_exact else local.rare_covariates()
        for number, count in enumerate(counts):
            src, dst, weight = weighted_non_links(data, count, generator(self.seed, "latent controls", number), rare)
            drawn.append((src, dst, weight.astype(np.float32)))
        surveyed = np.append(data.src, drawn[0][0]), np.append(data.dst, drawn[0][1])
        design = known.design if known else PairDesign.of(columns, *surveyed)
        ones = np.ones(data.links, np.float32)
        links = Pairs(data.src, data.dst, design(columns, data.src, data.dst), ones, ones)
        batches = [
            Pairs(src, dst, design(columns, src, dst), np.zeros(len(src), np.float32), own) for src, dst, own in drawn
        ]
        part = self._part(design, columns, links, batches, known)
        return replace(part, space=local.restored(part.space))

    def _value(self, presence: Space) -> Part | None:
        data, known = self.data, self.rule.value if self.rule else None
        if data.value is None or not (is_given := ~np.isnan(data.value)).any() or (self.rule and not known):
            return None
        src, dst, values = data.src[is_given], data.dst[is_given], data.value[is_given]
        centre, unit = (known.centre, known.unit) if known else (float(values.mean()), float(values.std()) or 1.0)
        columns = value_columns(data, presence)
        design = known.design if known else PairDesign.of(columns, src, dst)
        scaled = ((values - centre) / unit).astype(np.float32)
        links = Pairs(src, dst, design(columns, src, dst), scaled, np.ones_like(scaled))
        return replace(self._part(design, columns, links, [], known), centre=centre, unit=unit)

    def _part(
        self, design: PairDesign, columns: Columns, links: Pairs, batches: list[Pairs], known: Parameters | None
    ) -> Part:
        """Fit presence if there are batches of controls, the last of which is kept fresh, and else values."""
        model, size, directed = self.model, len(self.data), self.data.directed
        likelihood = Likelihood(Geometry(model.geometry == "distance", directed), is_binary=bool(batches))
        of_nodes = design.of_nodes(columns, size, directed) if model.effects else []
        fresh = batches[-1:]
        problem = Problem(likelihood, links, batches[:_BATCHES], design.precision, of_nodes, known is not None)
        random = generator(self.seed, "latent space", likelihood.is_binary)
        space = settle(
            problem, size, fresh, model.dimensions, (known.prior, known.coefficients) if known else None, random
        )
        if model.estimator == "bayes":
            space = sample(space, problem, model.draws, random)
            assert space.draws is not None
            return Part(space, design, np.atleast_2d(np.cov(space.draws[1].T)))
        if self.final and design.names:
            return Part(space, design, covariance(space, problem, fresh, random))
        return Part(space, design, np.full((len(design.precision),) * 2, np.nan))
