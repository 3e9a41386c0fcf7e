"""What a run must show before it may publish."""

import re
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from kinscore.job.fields import Number, OrOff, Section, Text, check_limits
from kinscore.warehouse.names import suggest

Action: TypeAlias = Literal["fail", "skip"]

LOSSES = ("rmse", "mae", "log_loss")
GAINS: tuple[str, ...] = (
    "r2",
    "accuracy",
    "auc",
    "average_precision",
    "precision_at_k",
    "recall_at_k",
    "loss_reduction",
)
GAINS += ("macro_average_precision", "precision", "recall", "f1", "hits_at_k")
# As in kinscore.models.links.neighbours, which needs NumPy.
LinkBaseline: TypeAlias = Literal["common_neighbours", "adamic_adar", "preferential_attachment"]

_Limit: TypeAlias = Annotated[Number, Field(ge=0)]

_OWN_K = re.compile(r"(?<=_at_)[0-9]+\Z")


class Requirement(Section):
    """A limit on one of the job's metrics or, with ``over``, on its lift over a baseline.

    :param target: the one that it applies to, if not each.
    :param otherwise: what a refusal does, if not what the gate says.
    """

    metric: Text
    target: Text | None = None
    over: Literal["linear", "boosting", "constant", "current", LinkBaseline] | None = None
    at_least: Number | None = None
    at_most: Number | None = None
    by: Literal["estimate", "lower_bound", "upper_bound"] = "estimate"
    otherwise: Action | None = None

    def metric_at(self, k: int) -> str:
        """Return the metric's name as the table of metrics has it."""
        return re.sub(r"_at_k\Z", f"_at_{k}", self.metric)

    def names_another_k(self, k: int) -> bool:
        return _OWN_K.sub(str(k), self.metric) != self.metric

    @field_validator("metric")
    @classmethod
    def _known(cls, metric: str) -> str:
        if _OWN_K.sub("k", metric) not in (*LOSSES, *GAINS):
            raise ValueError(f'there is no metric "{metric}". {suggest(metric, (*LOSSES, *GAINS))}')
        return metric

    @model_validator(mode="after")
    def _limits_the_bad_side(self) -> Self:
        if self.metric == "loss_reduction" and self.over is None:
            raise ValueError("loss_reduction is a lift. Add over: linear, boosting, constant or current")
        check_limits(self.at_least, self.at_most)
        is_loss = self.metric in LOSSES and self.over is None
        subject = f"{'a lift' if self.over else self.metric} is better when {'lower' if is_loss else 'higher'}"
        limit, bound = ("at_most", "upper_bound") if is_loss else ("at_least", "lower_bound")
        if getattr(self, limit) is None:
            raise ValueError(f"{subject}, so give {limit}")
        if self.by not in ("estimate", bound):
            raise ValueError(f"{subject}, so its cautious side is by: {bound}")
        return self


class Drift(Section):
    """How far a day's input and scores may be from the training run's. None sets no limit.

    ``autocorrelation`` limits a difference, and the others a population stability index.

    :param ignore: features that are expected to drift, such as dates.
    """

    features: _Limit | None = 0.25
    graph: _Limit | None = 0.25
    autocorrelation: _Limit | None = 0.2
    scores: _Limit | None = 0.25
    ignore: tuple[Text, ...] = ()

    def is_exceeded(self, key: str, variable: str, drift: float | None) -> bool:
        limit, is_ignored = getattr(self, key), key == "features" and variable in self.ignore
        return limit is not None and (drift or 0) > limit and not is_ignored


class Gate(Section):
    """:param trusted: the features that may predict the target almost perfectly.
    :param require: limits that must hold besides the standard checks.
    :param worse_by: the share by which a new model's loss may exceed the promoted model's.
    :param max_withheld: with segments, the share of the rows that those which fail must stay under, or all are refused.
    :param drift: limits that refuse a run that only scores.
    :param otherwise: whether a refusal fails the run or only skips its write. By default it fails, but for a
        training run whose job has a promoted model.
    """

    trusted: tuple[Text, ...] = ()
    require: tuple[Requirement, ...] = ()
    worse_by: _Limit = 0.05
    max_withheld: Annotated[Number, Field(ge=0, le=1)] = 0.2
    drift: OrOff[Drift] = False
    otherwise: Action | None = None
