"""A related table, whose aggregates become features."""

from typing import Self

from pydantic import model_validator

from kinscore.job.data import Feature, Source
from kinscore.job.durations import Duration
from kinscore.job.fields import Text, first_repeat

OF_ROWS = ("count", "exists")
OF_NUMBERS = ("mean", "min", "max")
OF_CATEGORIES = ("mode", "proportions")


class Bridge(Source):
    """The table in between. Each row ties a ``node`` to the related rows whose key is its ``via``, from ``time`` on."""

    node: Text = "id"
    via: Text
    time: Text | None = None


class Table(Source):
    """Rows that belong to a node by their ``node`` column, or by their ``key`` and a table in between.

    ``window`` applies to the rows' own ``time``, or else to that of ``through``.
    """

    node: Text | None = None
    through: Bridge | None = None
    key: Text | None = None
    time: Text | None = None
    window: Duration | None = None
    features: tuple[Feature, ...] = ()

    @property
    def owner(self) -> str:
        """The column that says whose a row is."""
        return (self.key or self.through.via) if self.through else (self.node or "id")

    def feature_names(self, name: str) -> list[str]:
        """Return every feature that this table may give. Which of them it does depends on its columns' types."""
        of_columns = [f"{column.name}.{what}" for column in self.features for what in (*OF_NUMBERS, *OF_CATEGORIES)]
        return [f"{name}.{ending}" for ending in (*OF_ROWS, *of_columns)]

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.through and self.node:
            raise ValueError("with through, node goes inside it. Name this table's own column with key")
        if self.key and not self.through:
            raise ValueError("key goes with through. Name the column that holds the nodes' ids with node")
        if self.window and not (self.time or (self.through and self.through.time)):
            raise ValueError("window needs time, the column that dates each row")
        if name := first_repeat(feature.name for feature in self.features):
            raise ValueError(f'features: "{name}" is listed twice')
        return self
