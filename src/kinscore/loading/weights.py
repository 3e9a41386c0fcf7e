"""Weights, of links and of training rows."""

from collections.abc import Callable

import numpy as np

from kinscore.errors import DataError
from kinscore.loading.features import FLOAT32
from kinscore.loading.wording import count
from kinscore.warehouse.column_types import NUMBERS
from kinscore.warehouse.source import Column


def select_weight(column: Column, what: str = "weight") -> str:
    if column.kind not in (*NUMBERS, "boolean", "null"):
        raise DataError(f"{column} is {column.type}, but a {what} is a number. Cast it in the source query.")
    return f"{column.sql}::DOUBLE"


def check_weights(column: Column | str, weights: np.ndarray, show_row: Callable[[int], str]) -> None:
    """Refuse any weight but zero and the positive numbers that single precision holds. NaN stands for NULL."""
    faults = {
        "NULL or NaN value": (np.isnan(weights), "Filter or fill"),
        "negative value": (weights < 0, "Filter"),
        "infinite value": (np.isinf(weights), "Filter"),
        "too large value": (weights > FLOAT32.max, "The limit is 3.4e38. Rescale"),
        "too small value": ((weights > 0) & (weights < FLOAT32.tiny), "The limit is 1.2e-38. Rescale or filter"),
    }
    for fault, (bad, remedy) in faults.items():
        if bad.any():
            first = int(bad.argmax())
            value = "NULL" if np.isnan(weights[first]) else weights[first]
            raise DataError(
                f"{column} has {count(bad.sum(), fault)} (first: {show_row(first)}, {value}). "
                f"{remedy} them in the source query."
            )
