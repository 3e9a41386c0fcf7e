"""Conditions in words, and in the units of the user's columns."""

import json
from collections.abc import Sequence
from math import floor, isfinite

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import Task
from kinscore.data.timeline import past_feature
from kinscore.models.trees import Column, Tree
from kinscore.rules.conditions import Condition
from kinscore.rules.origins import Origin, label, last_day, last_moment

_DIGITS = 6
# What a phrase is where every value passes, and where none does.
_ALL, _NONE = "is not NULL", "is NULL"


class Wording:
    """:param complete: the features that had no NULL, so that saying where one would go is only clutter."""

    def __init__(self, tree: Tree, origins: Sequence[Origin], task: Task, complete: Sequence[str]) -> None:
        self._tree, self._origins, self._task, self._complete = tree, origins, task, set(complete)

    def rule(self, conditions: Sequence[Condition]) -> str:
        """Return conditions as one sentence."""
        phrases = [self.phrase(each) for each in conditions]
        parts = [f"({text})" if len(phrases) > 1 and text.endswith(" or NULL") else text for text in phrases]
        return " and ".join(parts) or "every row"

    def phrase(self, condition: Condition) -> str:
        column, origin = self._tree.columns[condition.column], self._origins[condition.column]
        is_set = column.kind == "categories" and not origin.is_made
        name = column.feature if is_set else label(column)
        if column.is_category:
            text = _among(name, origin, *condition.named(column.levels))
        elif is_set or origin.kind == "boolean":
            text = _flagged(column, origin, condition.flags)
        else:
            text = self._between(name, condition)
        if text == _NONE:
            return f"{name} {_NONE}" if condition.admits_null else "no row"
        if text == _ALL:
            return f"{name} is anything" if condition.admits_null else f"{name} {_ALL}"
        return f"{text} or NULL" if condition.admits_null and column.feature not in self._complete else text

    def _between(self, name: str, condition: Condition) -> str:
        at, low, high = condition.column, condition.low, condition.high
        if low >= high:
            return _NONE
        is_whole = self._origins[at].kind == "integer"
        least, most = (
            self._bound(at, each) if isfinite(each) else None for each in (low + 1 if is_whole else low, high)
        )
        if least is None:
            return _ALL if most is None else f"{name} ≤ {most}"
        if most is None:
            return f"{name} {'≥' if is_whole else '>'} {least}"
        if not is_whole:
            return f"{least} < {name} ≤ {most}"
        return f"{name} = {most}" if least == most else f"{least} ≤ {name} ≤ {most}"

    def _bound(self, at: int, threshold: float) -> str:
        origin = self._origins[at]
        if origin.kind == "integer":
            return str(floor(threshold))
        if origin.type == "DATE":
            return str(last_day(threshold))
        if origin.kind == "date":
            second = (last_moment(threshold) + np.timedelta64(1, "us")).astype("datetime64[s]")
            return str(second).replace("T", " ") + " UTC" * origin.has_zone
        if origin.is_made and self._tree.columns[at].feature == past_feature(self._task.target):
            threshold = float(self._task.restore(np.array(threshold)))
        return rounded(threshold, self._digits[at])

    @cached_property
    def _digits(self) -> list[int]:
        """For each column, enough to tell its thresholds apart."""
        found = []
        for at in range(len(self._tree.columns)):
            own = {each for each in self._tree.thresholds[self._tree.asks == at].tolist() if isfinite(each)}
            found.append(next(n for n in range(_DIGITS, 18) if len({rounded(each, n) for each in own}) == len(own)))
        return found


def rounded(value: float, digits: int = _DIGITS) -> str:
    """Give some significant digits, or all of those before the point."""
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e16 else f"{value:z.{digits}g}"


def shown(value: object) -> str:
    """Return a figure or a class as text."""
    if isinstance(value, float):
        return rounded(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _among(name: str, origin: Origin, is_in: bool, levels: list[str]) -> str:
    if not levels:
        return _NONE if is_in else _ALL
    values = ", ".join(_category(level, origin) for level in levels)
    verb = "is" if is_in else "is not"
    return f"{name} {verb} {values}" if len(levels) == 1 else f"{name} {verb} in ({values})"


def _flagged(column: Column, origin: Origin, flags: list[bool]) -> str:
    if len(flags) != 1:
        return _ALL if flags else _NONE
    if column.kind == "categories":
        return f"{column.feature} {'has' if flags[0] else 'lacks'} {_category(str(column.part), origin)}"
    return f"{label(column)} is {shown(flags[0])}"


def _category(level: str, origin: Origin) -> str:
    return json.dumps(level, ensure_ascii=False) if origin.kind in ("text", "other", "list") else level
