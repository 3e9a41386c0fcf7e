"""The model of links that is stored."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import LinkData
from kinscore.data.columns import kind_of
from kinscore.errors import DataError
from kinscore.models.links import LinkFit, LinkRule
from kinscore.models.links.constant import base_log_odds
from kinscore.stored import stored
from kinscore.validation.links.calibration import LinkCalibration

# Log-odds beyond this are as sure as a probability can show.
_SURE = 700.0


@stored("link_scorer")
@dataclass(frozen=True, eq=False)
class LinkScorer:
    """It holds no id and nothing about any node. The last three fields say what kind of graph it was fitted to."""

    name: str
    rule: LinkRule
    calibration: LinkCalibration
    directed: bool
    features: dict[str, str]
    relations: tuple[str, ...]

    def check(self, data: LinkData, *, ranks_existing: bool = False) -> None:
        """Refuse a graph of another kind, and a ranking of the existing links that would only find the old ones."""
        if self.rule.reads_time and ranks_existing:
            raise DataError(
                "least_expected: the model was fitted to find the next links, so any old one would look unexpected. "
                "Train with score: {least_expected: …}, or on edges without time."
            )
        if self.rule.reads_time and data.time is None:
            raise DataError("edges.time: the model was fitted to dated links. Add it, or train again.")
        if data.directed != self.directed:
            kind = "directed" if self.directed else "undirected"
            raise DataError(f"edges.directed: the model was fitted to {kind} links. Load them so, or train again.")
        for key, names, found in (
            ("features", self.features, data.features.columns),
            ("relations", self.relations, data.others),
        ):
            if missing := [name for name in names if name not in found]:
                raise DataError(f'{key}: the model was fitted with "{missing[0]}". Add it, or train again.')
        for name, kind in self.features.items():
            if (today := kind_of(data.features.columns[name])) != kind:
                raise DataError(f'features: "{name}" is a {today}, and was a {kind}. Read it as that, or train again.')

    def log_odds(self, data: LinkData, excess: np.ndarray, reports: np.ndarray) -> np.ndarray:
        """Return what is published for pairs that so many rounds reported."""
        return self.rule.given_reports(base_log_odds(data) + self.calibration.apply(excess), reports, data.rounds)


def excess_of(fit: LinkFit, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    """Return pairs' log-odds less those of the density, which compare however many links are hidden."""
    if not len(src):
        return np.empty(0)
    return np.clip(np.asarray(fit.log_odds(data, src, dst), float), -_SURE, _SURE) - base_log_odds(data)


def values_of(fit: LinkFit, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    """Return the model's values or, where it has none, the mean of the links'."""
    values = fit.values(data, src, dst) if len(src) and data.value is not None else None
    return np.full(len(src), data.mean_value) if values is None else values
