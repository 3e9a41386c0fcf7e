"""What a place must do to hold results: describe a table, read rows, and apply changes. The sink decides the rest."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import pyarrow as pa

from kinscore.batched import Batched
from kinscore.errors import JobError, TransientError
from kinscore.warehouse import column_types
from kinscore.warehouse.policy import Policy
from kinscore.warehouse.session import sql_types


class MissingStoreError(JobError):
    """The place does not exist, which for an output only means that nothing has been written yet."""


class ConflictError(TransientError):
    """Another writer has changed a table, named by the argument, since the store was opened."""

    def __str__(self) -> str:
        return f"output: another writer changed {self.args[0]} at the same time."


class Condition(NamedTuple):
    """``value`` is text, an integer or a UTC datetime; for ``in`` and ``not in`` a list of them, perhaps empty."""

    column: str
    operator: Literal["=", "<", "<=", ">", ">=", "in", "not in"]
    value: Any


# All of them must hold.
Where: TypeAlias = Sequence[Condition]


@dataclass(frozen=True)
class Removal:
    """The rows that meet ``where`` and, if there are ``keys``, equal one of its rows in its columns (never NULL)."""

    where: Where
    keys: Batched | None = None


@dataclass(frozen=True)
class Change:
    """To one table, at once: the rows of every removal go, and then ``rows`` come.

    A table that is missing is created with the schema of ``rows``, even if there are none. Without ``rows`` it exists.
    """

    table: str
    removals: Sequence[Removal]
    rows: Batched | None = None


@dataclass(frozen=True)
class Stored:
    """A table that exists. ``types`` has its columns as it spells them; ``required`` are NOT NULL without a default."""

    label: str
    types: Mapping[str, str]
    required: Sequence[str] = ()
    is_view: bool = False

    def spelling(self, column: str) -> str | None:
        """Find a column, in any letter case."""
        if column in self.types:
            return column
        return next((own for own in self.types if own.lower() == column.lower()), None)


class Tables(ABC):
    """An open store. Tables go by bare names, which all lie beside the scores'. Columns match in any letter case."""

    # The bare name of the scores' table, as the store spells it if it exists.
    name: str
    can_add_columns = True

    @abstractmethod
    def describe(self, table: str) -> Stored | None:
        """Return None if there is no such table."""

    @abstractmethod
    def read(self, table: str, columns: Sequence[str], where: Where) -> pa.Table:
        """Return these columns, under these names, of an existing table's rows in any order."""

    def read_in_parts(self, table: str, columns: Sequence[str], where: Where) -> Iterator[pa.Table]:
        """Yield what ``read`` returns, in small parts if the store can stream them."""
        yield self.read(table, columns, where)

    @abstractmethod
    def apply(self, changes: Sequence[Change]) -> list[int]:
        """Commit the changes, and return how many rows each removed.

        They are one transaction if the store has such a thing. Otherwise each is atomic, and they commit in order.
        """

    @abstractmethod
    def place(self, table: str) -> Hashable:
        """Return what is equal for two tables exactly if they are one, whichever store opened them."""

    def add_text_column(self, table: str, name: str) -> None:
        """Give an existing table a column of NULLs, which ``describe`` then finds. See ``can_add_columns``."""
        raise NotImplementedError

    def check_rights(self, table: str) -> None:  # noqa: B027 - not every store can tell
        """Raise if it is known beforehand that this user can neither write a table nor create it."""

    def types(self, schema: pa.Schema) -> dict[str, str]:
        """Return the types that these columns would be given, in the words of ``describe``: by default DuckDB's."""
        return sql_types(schema)

    def holds(self, stored: str, wanted: str) -> bool:
        """Say whether a column of one type keeps every value of another exactly."""
        return column_types.holds(stored, wanted)


class Store(ABC):
    """A place for tables. ``table`` is the scores' name as the job gives it; ``str`` names the place for a message."""

    table: str

    @abstractmethod
    def open(self, *, write: bool) -> AbstractContextManager[Tables]:
        """To read, create nothing, or raise ``MissingStoreError``.

        To write, keep other writers out until the end, or raise ``ConflictError`` rather than undo what one did.
        """

    def check(self, schemas: Mapping[str, pa.Schema]) -> None:  # noqa: B027 - not every store can tell
        """Raise if it is known beforehand that these tables (keyed as by ``layouts``) cannot be written here."""

    def definitions(self, schemas: Mapping[str, pa.Schema], policy: Policy) -> list[str]:
        """Return the statements that create the tables (keyed as by ``layouts``) and views, if the store takes SQL."""
        return []


@dataclass(frozen=True)
class Held(Store):
    """A store that is open already."""

    table: str
    tables: Tables

    def open(self, *, write: bool) -> AbstractContextManager[Tables]:
        return nullcontext(self.tables)
