"""The tables of a model of links: metrics beside the simple scores, coefficients and calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import expit, ndtri

from kinscore.data import LinkData
from kinscore.data.metrics import Metric, root_of
from kinscore.linalg.threads import own_threads
from kinscore.models.links import LinkFit
from kinscore.models.links.constant import base_log_odds
from kinscore.models.links.neighbours import SIMPLE_SCORES
from kinscore.records import to_table
from kinscore.seeds import generator
from kinscore.validation.assessment import METRICS, Assessment, bounded_rows, folds_row, statistic_rows, with_lifts
from kinscore.validation.bounds import metric_bounds
from kinscore.validation.coefficients import COEFFICIENTS
from kinscore.validation.links.calibration import LinkCalibration
from kinscore.validation.links.held_out import HeldOutLinks, list_lengths
from kinscore.validation.links.metrics import WeightedPairs
from kinscore.validation.links.shared_nodes import SharedNodes
from kinscore.validation.links.training import LinkTraining
from kinscore.validation.settings import CONSTANT, Settings

LINK_BASELINES = (*SIMPLE_SCORES, CONSTANT)
RELIABILITY = pa.schema(
    [(name, pa.float64()) for name in ("predicted", "observed", "lower", "upper", "pairs")] + [("hidden", pa.int64())]
)
LINKS_IN_SAMPLE = "Of the fit to all the links, and not held out."
_CALIBRATION_PARTS = 3
_BINS, _LINKS_PER_BIN = 10, 20


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkAssessment(Assessment):
    """:param reliability: in bins of held-out probability, its mean and the share of the pairs that are linked."""

    reliability: pa.Table

    @property
    def lift(self) -> dict[str, Any]:
        """The share of the best simple score's log loss that the job's model removes."""
        return self._least_lift(SIMPLE_SCORES)


def link_metric_names(data: LinkData, k: int) -> list[str]:
    """Return the metrics that a model of this graph will have, without fitting one."""
    hits = [f"hits_at_{length}" for length in list_lengths(k)]
    return ["auc", "average_precision", *hits, "log_loss", *(["rmse"] if data.value is not None else [])]


@own_threads()
def assess_links(data: LinkData, training: LinkTraining, settings: Settings) -> LinkAssessment:
    held_out, name = training.held_out, training.scorer.name
    sample = SharedNodes(held_out.src, held_out.dst, is_naive=settings.bootstrap == "iid")
    log_odds = {model: _published(data, held_out, model, settings.seed) for model in held_out.scores}
    measured = {model: _measure(held_out, model, each) for model, each in log_odds.items()}
    losses = {model: each["log_loss"] for model, each in measured.items()}
    rows = bounded_rows(with_lifts(measured, losses, name, LINK_BASELINES), sample, settings.level)
    rows += statistic_rows(name, training.fit.statistics(), LINKS_IN_SAMPLE)
    rows.append(folds_row(name, held_out.folds, held_out.scheme, held_out.description))
    return LinkAssessment(
        to_table(rows, METRICS),
        link_coefficients(training.fit, settings.level),
        reliability=_reliability(held_out, expit(log_odds[name]), sample, settings.level),
    )


def link_coefficients(fit: LinkFit, level: float) -> pa.Table:
    """The intervals are normal ones, from the model's own errors."""
    rows = []
    for term in fit.terms():
        error, row = term.best_std_error, {"term": term.name} | vars(term)
        if np.isfinite([term.estimate, error]).all():
            reach = error * ndtri((1 + level) / 2)
            row |= {"std_error": error, "lower": term.estimate - reach, "upper": term.estimate + reach}
            rows.append(row | {"method": "model"})
        else:
            rows.append(row | {"note": term.note or "no interval: the model has no error for this term"})
    return to_table(rows, COEFFICIENTS)


def _published(data: LinkData, held_out: HeldOutLinks, model: str, seed: int) -> np.ndarray:
    """Return log-odds as they would be written, each calibrated on other pairs than itself."""
    excess, is_link, weight = held_out.scores[model], held_out.is_link, held_out.weight
    out = np.full(len(excess), base_log_odds(data))
    if model == CONSTANT:
        return out
    if model in SIMPLE_SCORES:
        # Before calibration, half of the links fall anywhere and half in proportion to the score.
        excess = np.log((1 + excess / np.average(excess, weights=weight)) / 2) if excess.any() else excess
    parts = generator(seed, "calibration parts").integers(_CALIBRATION_PARTS, size=len(excess))
    for own in (parts == part for part in range(_CALIBRATION_PARTS)):
        out[own] += LinkCalibration.fit(excess[~own], is_link[~own], weight[~own], data.density).apply(excess[own])
    return out


def _measure(held_out: HeldOutLinks, model: str, log_odds: np.ndarray) -> dict[str, Metric]:
    pairs = WeightedPairs(held_out.is_link, held_out.weight)
    found = pairs.ranking(held_out.scores[model])
    for length, hits in zip(held_out.lengths, held_out.hits[model].T, strict=True):
        found[f"hits_at_{length}"] = pairs.mean(held_out.looked_for, hits, 1, (0, 1))
    found["log_loss"] = pairs.log_loss(log_odds)
    if model in held_out.errors:
        errors = held_out.errors[model]
        is_known = ~np.isnan(errors)
        squares = pairs.mean(np.flatnonzero(held_out.is_link)[is_known], errors[is_known] ** 2, -1, (0, np.inf))
        found["rmse"] = root_of(squares) if is_known.any() else squares
    return found


def _reliability(held_out: HeldOutLinks, probability: np.ndarray, sample: SharedNodes, level: float) -> pa.Table:
    """Each bin has about as many hidden links, so most bins are in the top tail."""
    is_link, weight = held_out.is_link, held_out.weight
    count = int(np.clip(is_link.sum() // _LINKS_PER_BIN, 1, _BINS))
    bins = np.searchsorted(np.quantile(probability[is_link], np.arange(1, count) / count), probability)
    members = [bins == each for each in np.unique(bins)]
    shares = [WeightedPairs(is_link, weight).share_linked(each) for each in members]
    rows = [
        {"predicted": np.average(probability[own], weights=weight[own]), "observed": share.value}
        | {"pairs": weight[own].sum(), "hidden": int(is_link[own].sum())}
        | bounds
        for own, share, bounds in zip(members, shares, metric_bounds(shares, sample, level), strict=True)
    ]
    return to_table(rows, RELIABILITY)
