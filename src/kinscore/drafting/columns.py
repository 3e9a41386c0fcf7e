"""Which column of the nodes is the target, and which are features."""

import numpy as np
import pyarrow.compute as pc

from kinscore.drafting.links import listed
from kinscore.drafting.survey import Profile
from kinscore.errors import DataError, JobError
from kinscore.warehouse.column_types import NUMBERS

_TARGETS = (*NUMBERS, "boolean", "text")
_SPLITS = "split fold"
_MAX_CODES = 20
_SKEWED = 2


def find_target(others: list[Profile]) -> Profile:
    """Return the one column that is partly empty."""
    possible = [each for each in others if each.kind in _TARGETS and each.known]
    partial = [each for each in possible if not each.is_full and not each.is_called(_SPLITS)]
    named = [each for each in partial if each.is_called("target label outcome")]
    for candidates in partial, named:
        if len(candidates) == 1:
            return candidates[0]
    state = f"Several columns are partly empty: {listed(partial)}" if partial else "No column is partly empty"
    choice = "" if partial else f" Choose from: {listed(possible)}."
    raise JobError(f"{state}. Name the one to predict with --target.{choice}")


def describe_target(target: Profile) -> list[tuple[str, str, str]]:
    """Return the keys that go with a target, each with its value and a comment. One that starts with # is a hint."""
    if target.doubt:
        raise DataError(target.doubt)
    if target.kind == "list":
        return [("task", "multilabel", "a row may have any number of labels")]
    if target.kind not in _TARGETS:
        raise JobError(f'--target: "{target.name}" is not a number, a boolean, text or a list. Name another column.')
    tally = pc.value_counts(pc.utf8_lower(target.labels.drop_null())).to_pylist()
    classes = [each["values"] for each in sorted(tally, key=lambda each: (each["counts"], each["values"]))]
    if len(classes) == 1:
        return [("labels", "positive_only", "it has one value, so those rows are taken for confirmed cases")]
    if set(classes) in ({"0", "1"}, {"true", "false"}):
        return [("task", "classification", "the scores have the probability of true, or 1")]
    if len(classes) == 2:
        chosen = next((each for each in classes if each in ("yes", "y")), classes[0])
        spelt = target.labels.filter(pc.equal(pc.utf8_lower(target.labels), chosen))[0].as_py()
        return [("task", "classification", ""), ("positive", spelt, "the class whose probability is written")]
    if target.kind == "text":
        return [("task", "classification", f"{len(classes):,} classes")]
    numbers = target.labels.drop_null().cast("float64").to_numpy()
    if target.kind == "integer" and np.ptp(numbers) < _MAX_CODES and 3 * len(classes) <= target.known:
        return [("task", "classification", f"{len(classes)} values that look like codes; if amounts, regression")]
    is_skewed = numbers.min() > 0 and np.mean((numbers - numbers.mean()) ** 3) > _SKEWED * numbers.std() ** 3
    return [("task", "regression", ""), *[("# transform", "log", "its values are skewed")] * bool(is_skewed)]


def why_no_feature(column: Profile) -> str | None:
    if column.distinct <= 1 and (column.is_full or not column.known):
        return "the same in every row"
    if column.kind == "other" or (column.kind == "list" and pc.count_distinct(column.values).as_py() > 1):
        return "of a type that cannot be a feature"
    if column.is_called(_SPLITS):
        return "looks like a split for validation"
    is_varied = column.distinct > max(column.known / 2, 10)
    if column.kind in ("text", "uuid") and is_varied and (is_code(column) or not column.doubt):
        return "looks like an id or free text"
    if column.kind == "integer" and is_varied and (is_code(column) or _counts_rows(column)):
        return "looks like an id"
    return None if is_code(column) else column.doubt


def is_code(column: Profile) -> bool:
    """Say whether a column of digits holds labels."""
    if column.doubt:
        return bool(pc.all(pc.utf8_is_digit(column.labels)).as_py())
    return column.kind == "integer" and column.is_called("id key code zip zipcode postcode fips phone")


def _counts_rows(column: Profile) -> bool:
    return column.is_full and column.distinct == column.known == np.ptp(column.values.to_numpy()) + 1
