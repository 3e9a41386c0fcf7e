"""From a graph and a model's name to a fit, a scorer and the hidden links' scores."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import LinkData
from kinscore.data.columns import kind_of
from kinscore.errors import JobError
from kinscore.linalg.threads import own_threads
from kinscore.models.links import LINK_MODELS, LinkFit
from kinscore.models.links.sampling import weighted_non_links
from kinscore.seeds import generator
from kinscore.stored import stored
from kinscore.units import Units, gather
from kinscore.validation.links.calibration import LinkCalibration
from kinscore.validation.links.folds import LinkPlan, plan_link_folds, scheme_of
from kinscore.validation.links.held_out import HeldOutLinks, hold_out, link_fold_units
from kinscore.validation.links.scorer import LinkScorer, excess_of
from kinscore.validation.settings import Settings

log = logging.getLogger(__name__)


@stored("link_training")
@dataclass(frozen=True, eq=False)
class LinkTraining:
    scorer: LinkScorer
    fit: LinkFit
    held_out: HeldOutLinks


def check_link_settings(data: LinkData, settings: Settings) -> None:
    """Refuse, without a fit, the settings that this graph cannot support."""
    _check_keys(settings)
    plan_link_folds(data, settings.folds, settings.seed)


def _check_keys(settings: Settings) -> None:
    for key, value in {"validation.current": settings.current, "select": settings.select}.items():
        if value:
            raise JobError(f"{key}: this is for a target on the nodes, and not for links. Remove it.")
    if settings.bootstrap not in ("community", "iid"):
        raise JobError(
            f"validation.bootstrap: {settings.bootstrap} is for a target on the nodes. Remove it: the intervals of "
            "links allow for shared nodes."
        )


class LinkTrainer:
    """Does each step when it is first needed, so that asking for the estimates alone runs no folds."""

    def __init__(self, data: LinkData, name: str, options: Mapping[str, Any], settings: Settings) -> None:
        if name not in LINK_MODELS:
            choices = ", ".join(each for each in LINK_MODELS if each != "constant")
            raise JobError(f"model: {name} predicts a target on the nodes. For links, choose from: {choices}.")
        if "bagging" in options:
            raise JobError("model.bagging: a model of links cannot be bagged. Remove it.")
        self.data, self.name, self.settings, self._options = data, name, settings, options
        _check_keys(settings)
        scheme_of(data, settings.folds)
        self._model = LINK_MODELS[name](**options)
        self._model.check(data)

    @cached_property
    @own_threads()
    def fit(self) -> LinkFit:
        (fit,) = gather(self._final).values()
        return fit

    @property
    def _final(self) -> Units[LinkFit]:
        return {"final fit": partial(self._model.fit, self.data, self.settings.seed)}

    @cached_property
    @own_threads()
    def _plan(self) -> LinkPlan:
        return plan_link_folds(self.data, self.settings.folds, self.settings.seed)

    @cached_property
    @own_threads()
    def held_out(self) -> HeldOutLinks:
        log.info("Validating on %s.", self._plan.description)
        return hold_out(self.data, self.name, self._model, self._plan, self.settings)

    @property
    def units(self) -> Units[Any]:
        """Those that ``training`` gathers."""
        return {**self._final, **link_fold_units(self.data, self.name, self._model, self._plan, self.settings)}

    @cached_property
    @own_threads()
    def scorer(self) -> LinkScorer:
        data, kinds = self.data, {name: kind_of(column) for name, column in self.data.features.columns.items()}
        return LinkScorer(self.name, self.fit.rule, self._calibration(), data.directed, kinds, tuple(data.others))

    def _calibration(self) -> LinkCalibration:
        """The folds give the curve. Its level is checked on the fit to all links, which scores the non-links."""
        data, pairs = self.data, self.held_out
        excess, random = pairs.scores[self.name], generator(self.settings.seed, "level of probabilities")
        curve = LinkCalibration.fit(excess, pairs.is_link, pairs.weight, data.density)
        src, dst, weight = weighted_non_links(data, len(excess), random)
        excess = np.append(excess[pairs.is_link], excess_of(self.fit, data, src, dst))
        is_link = np.arange(len(excess)) < pairs.is_link.sum()
        return curve.levelled(excess, is_link, np.append(pairs.weight[pairs.is_link], weight), data.density)

    @cached_property
    def undated(self) -> "LinkTrainer":
        """The same model of the same links, all of which it takes to be equally new."""
        settings = replace(self.settings, folds="random")
        return LinkTrainer(replace(self.data, time=None), self.name, self._options, settings)

    @property
    def training(self) -> LinkTraining:
        return LinkTraining(self.scorer, self.fit, self.held_out)
