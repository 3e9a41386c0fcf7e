"""All that a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from kinscore.data.parts import Part, targets_of
from kinscore.job.gate import Drift
from kinscore.models.links.neighbours import SIMPLE_SCORES
from kinscore.validation.assessment import LOSS_REDUCTION
from kinscore.validation.settings import GRAPH_BLIND
from kinscore.warehouse import RunRecord

Row: TypeAlias = Mapping[str, Any]

_BY_TARGET = ("diagnostics", "coefficients", "metrics", "earlier_metrics")


@dataclass(frozen=True, kw_only=True)
class Facts:
    """A run's records as rows, and those of the job's earlier runs, oldest first.

    :param table: the name of the scores' table.
    :param level: that of the confidence intervals.
    :param bootstrap: the method that made them.
    :param drift_limits: those that refuse a run, if the job sets any.
    :param promotion: the ``outcome`` for a model that passed the gate, and its ``reasons``.
    :param notes: sentences on what may be placeholders in the data.
    :param aggregates: by the parts to show, what ``kinscore.report.aggregates`` gathered.
    :param withheld: by segment, why it has no scores.
    :param target: with ``segment``, the part that the rows have been narrowed to.
    :param is_of_links: whether the links themselves are predicted.
    :param block_numbers: those that the blocks were written with, the largest block's first.
    """

    record: RunRecord
    table: str
    level: float
    bootstrap: str
    aggregates: Mapping[str, Row]
    drift_limits: Drift | None = None
    promotion: Row | None = None
    notes: Sequence[str] = ()
    diagnostics: Sequence[Row] = ()
    coefficients: Sequence[Row] = ()
    metrics: Sequence[Row] = ()
    earlier_runs: Sequence[Row] = ()
    earlier_metrics: Sequence[Row] = ()
    withheld: Mapping[str, str] = field(default_factory=dict)
    segment: str | None = None
    target: str = ""
    is_of_links: bool = False
    block_numbers: Sequence[int] = ()

    def by_target(self) -> list["Facts"]:
        return [self._narrowed(*Part.named(name)) for name in self.aggregates]

    @property
    def part(self) -> str:
        return Part(self.segment, self.target).name

    def _narrowed(self, segment: str | None, target: str) -> "Facts":
        own: dict[str, Any] = {
            name: [row for row in where(getattr(self, name), segment=segment) if row.get("target") in (None, target)]
            for name in _BY_TARGET
        }
        return replace(self, segment=segment, target=target, **own)

    def aggregate(self, name: str) -> Any:
        return self.aggregates[self.part].get(name)

    @property
    def hidden(self) -> str:
        return "hidden links" if self.is_of_links else "hidden labels"

    @property
    def rival(self) -> str:
        """What the leading lift is over."""
        return "the best simple score" if self.is_of_links else "the best model without links"

    @property
    def scale(self) -> str:
        """A phrase for the scale of the target's metrics, if it is not the target's own."""
        transform = (self.aggregate("numbers") or {}).get("transform")
        return f", on the {transform} scale" if transform else ""

    def titled(self, text: str) -> str:
        """Put the segment and the target before a text, if the job has several."""
        return ": ".join(filter(None, [self.segment, self.target * (len(targets_of(self.aggregates)) > 1), text]))


def where(rows: Sequence[Row], **values: object) -> list[Row]:
    return [row for row in rows if all(row.get(name) == value for name, value in values.items())]


def leading_lift(metrics: Sequence[Row]) -> Row | None:
    """Return one run's lift over the better of the models that ignore the links, or over the best simple score."""
    rows = [row for row in where(metrics, metric=LOSS_REDUCTION) if row["baseline"] in (*GRAPH_BLIND, *SIMPLE_SCORES)]
    return min((row for row in rows if row["value"] is not None), key=lambda row: row["value"], default=None)
