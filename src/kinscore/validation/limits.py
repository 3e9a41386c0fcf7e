"""A job's own limits on its metrics and lifts."""

from dataclasses import dataclass

import pyarrow as pa

from kinscore.data import Dataset, LinkData
from kinscore.errors import JobError
from kinscore.validation.assessment import LOSS_REDUCTION, find_metric, metric_names
from kinscore.validation.current import CURRENT, read_current
from kinscore.validation.links import link_metric_names
from kinscore.validation.settings import Settings

_COLUMNS = {"estimate": "value", "lower_bound": "lower", "upper_bound": "upper"}


@dataclass(frozen=True)
class Limit:
    """On a metric or, with ``over``, on its lift over that baseline. ``by`` is the figure that is held to it."""

    metric: str
    over: str | None = None
    at_least: float | None = None
    at_most: float | None = None
    by: str = "estimate"

    def check(self, data: Dataset | LinkData, settings: Settings) -> None:
        """Refuse, without a fit, a limit on something that this job will not measure."""
        if isinstance(data, LinkData):
            subject, known = "a model of these links", [*link_metric_names(data, settings.k), LOSS_REDUCTION]
        else:
            subject, known = f'"{data.task.target}"', [*metric_names(data, settings.k), LOSS_REDUCTION]
        if self.metric not in known:
            raise JobError(f"gate.require: {subject} has no {self.metric}. Choose from: {', '.join(known)}.")
        if self.over == CURRENT and settings.current and isinstance(data, Dataset):
            lacks = read_current(data, settings.current).lacks
            if self.metric in lacks:
                raise JobError(
                    f'gate.require: a lift in {self.metric} needs probabilities, which "{settings.current["column"]}" '
                    f"does not hold. Choose from: {', '.join(name for name in known if name not in lacks)}."
                )

    def objection(self, metrics: pa.Table) -> str | None:
        """Say how the limit is broken, if it is. A figure that is missing never passes."""
        row = find_metric(metrics, self.metric, self.over)
        figure, name = row[_COLUMNS[self.by]], self.by.replace("_", " ")
        subject = f"the lift in {self.metric} over {self.over}" if self.over else self.metric
        if figure is None:
            remedy = "Gate on another metric." if row["value"] is None else "Add labels, or gate by its estimate."
            reason = f" ({row['note'].rstrip('.')})" if row["note"] else ""
            return f"The {name} of {subject} is missing{reason}, so it cannot pass. {remedy}"
        if self.at_least is not None and figure < self.at_least:
            return f"The {name} of {subject} is {figure:.6g}, and the gate requires at least {self.at_least:g}."
        if self.at_most is not None and figure > self.at_most:
            return f"The {name} of {subject} is {figure:.6g}, and the gate allows at most {self.at_most:g}."
        return None
