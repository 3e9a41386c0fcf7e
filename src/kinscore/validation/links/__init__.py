"""Fit a model of the links, measure it on hidden links, and score pairs with it."""

from kinscore.validation.links.assessment import LINK_BASELINES, LinkAssessment, assess_links, link_metric_names
from kinscore.validation.links.scorer import LinkScorer
from kinscore.validation.links.scoring import LeastExpected, Pairs, Request, Top, score_links
from kinscore.validation.links.training import LinkTrainer, LinkTraining, check_link_settings

__all__ = [
    "LINK_BASELINES",
    "LeastExpected",
    "LinkAssessment",
    "LinkScorer",
    "LinkTrainer",
    "LinkTraining",
    "Pairs",
    "Request",
    "Top",
    "assess_links",
    "check_link_settings",
    "link_metric_names",
    "score_links",
]
