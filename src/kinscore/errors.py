"""The failures that kinscore names, split by what the caller should do next."""

from collections.abc import Iterator
from contextlib import contextmanager


class KinscoreError(Exception):
    """A failure that running the same job again will not cure."""


class JobError(KinscoreError, ValueError):
    """The job is wrong: a key, a value, or a source or output that it names."""


class DataError(KinscoreError, ValueError):
    """The data cannot support the job."""


class TooLargeError(DataError):
    """The job is estimated to need more memory than there is."""


class GateRefusedError(KinscoreError):
    """The gate refused to publish. The run is recorded and earlier scores stay."""


class TransientError(Exception):
    """A passing fault, such as a locked file. A retry may succeed."""


class BoundaryWarning(UserWarning):
    """An estimate stopped at the edge of its allowed range."""


@contextmanager
def naming(key: str) -> Iterator[None]:
    """Put a job's key before the errors in its data."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{key}: {str(error).removeprefix(f'{key}: ')}") from None
