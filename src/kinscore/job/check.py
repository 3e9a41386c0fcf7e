"""A limit on some rows of a run's diagnostics."""

from typing import Literal, Self

from pydantic import model_validator

from kinscore.job.fields import Integer, Number, Section, Text, check_limits


class DiagnosticCheck(Section):
    """Every row that matches must be within the limits.

    :param variable: by default the target, if the statistic has rows for it, and else every variable.
    :param relation: by default each, and likewise ``target`` and ``segment`` in a job that has several.
    :param hop: of the correlogram. Rows that have none count as 1.
    :param undefined: what a row whose figure is NULL does.
    """

    statistic: Text
    variable: Text | None = None
    relation: Text | None = None
    target: Text | None = None
    segment: Text | None = None
    hop: Integer = 1
    column: Literal["value", "p_value"] = "value"
    at_least: Number | None = None
    at_most: Number | None = None
    undefined: Literal["fail", "pass"] = "fail"

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        check_limits(self.at_least, self.at_most)
        return self
