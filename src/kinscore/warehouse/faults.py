"""Sorts DuckDB's errors by whether a retry can help."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from kinscore.errors import DataError, JobError, TransientError
from kinscore.warehouse.locations import redact

# DuckDB has one exception for every fault of a file, so only its text tells the lasting ones apart.
_LASTING = re.compile(
    r"does not exist|No files found|No such file|not a valid DuckDB|Is a directory|Not a directory|name too long"
    r"|Permission ?(denied|Error)|Read-only file system|version number|Corrupt|Extension .* not found",
    re.IGNORECASE,
)
_PASSING = duckdb.IOException, duckdb.OutOfMemoryException, duckdb.TransactionException, duckdb.FatalException
# As against DuckDB's own limit, which follows what is free at the time.
_REFUSED_BY_THE_SYSTEM = re.compile(r"bad allocation|Allocation failure")
_OF_THE_JOB = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConstraintException,
    duckdb.PermissionException,
)
_AS_CSV = "For CSV under another name, give the source csv: {}."
_FROM_PYTHON = "Traceback (most recent call last)"


@contextmanager
def translated(key: str) -> Iterator[None]:
    """Raise DuckDB's errors as kinscore's, under the job's key and without a credential."""
    try:
        yield
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise _translate(key, error) from None


@contextmanager
def through_arrow() -> Iterator[None]:
    """Raise DuckDB's own error again, of which a stream of Arrow batches passes on only the text."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        name = f"{str(error).partition(' Error:')[0].replace(' ', '')}Exception".lower()
        kinds = (getattr(duckdb, each) for each in dir(duckdb) if each.lower() == name)
        raise next(kinds, duckdb.IOException)(str(error)) from None


def _translate(key: str, error: duckdb.Error) -> Exception:
    # From "LINE" on, DuckDB quotes the statement that kinscore built around the user's.
    text = str(error).split("\nLINE ")[0].strip()
    # An object store's fault passes through DuckDB as the text of its traceback.
    from_store = _FROM_PYTHON in text
    cause = text.splitlines()[-1] if from_store else text
    message = redact(f"{key}: {cause}")
    if isinstance(error, duckdb.OutOfMemoryException) and _REFUSED_BY_THE_SYSTEM.search(cause):
        return MemoryError(message.splitlines()[0])
    if from_store or isinstance(error, _PASSING):
        return JobError(message) if _LASTING.search(cause) else TransientError(message)
    if "magic bytes" in cause or "too small to be a Parquet file" in cause:
        return DataError(f"{message}. A path must hold only whole Parquet files, or only CSV. {_AS_CSV}")
    return JobError(message) if isinstance(error, _OF_THE_JOB) or "read-only mode" in cause else DataError(message)
