"""How a run's scores meet those that are there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa


@dataclass(frozen=True)
class Policy:
    """``key`` has the columns that tell a run's scores apart, and ``segments`` those of ``partition_by``.

    :param retention: a duration.
    """

    mode: Literal["run", "merge", "replace", "none"] = "run"
    key: Sequence[str] = ("id",)
    retention: str | None = None
    segments: Sequence[str] = ()


@dataclass(frozen=True)
class Withheld:
    """What a run with segments leaves as it is.

    :param names: those of the withheld segments, by which the side tables know them.
    :param keys: those of the withheld segments' rows in today's data, which may be only some of them.
    :param published: the other segments, by their values in the scores' columns.
    :param present: all of today's segments, likewise, if the scores of any others are to go.
    """

    names: Sequence[str]
    keys: pa.Table
    published: pa.Table
    present: pa.Table | None
