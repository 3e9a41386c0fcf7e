"""What differs between predicting numbers and predicting classes."""

from dataclasses import dataclass

import pyarrow as pa

from kinscore.stored import stored


@dataclass(frozen=True, eq=False)
class Task:
    target: str


@stored("regression")
@dataclass(frozen=True, eq=False)
class Regression(Task):
    """``transform`` is None, "log" or "log1p"; the dataset's target is already transformed."""

    transform: str | None = None


@stored("classification")
@dataclass(frozen=True, eq=False)
class Classification(Task):
    """``classes`` holds the values in the target's own type, sorted; of two classes the positive one is last."""

    classes: pa.Array
