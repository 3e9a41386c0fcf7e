"""Why a dataset can be scored, but not fitted on."""

from dataclasses import dataclass

from kinscore.errors import DataError, JobError
from kinscore.stored import stored


@stored("objection")
@dataclass(frozen=True)
class Objection:
    """An error that waits until something needs the labels."""

    message: str
    blames_job: bool

    def error(self) -> JobError | DataError:
        return JobError(self.message) if self.blames_job else DataError(self.message)
