"""From plain values to a checked job, with errors that name the key."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from kinscore.errors import JobError
from kinscore.job.data import Source
from kinscore.job.fields import OrOff, Section, is_template
from kinscore.job.job import Job
from kinscore.job.models import ModelSpec
from kinscore.job.relations import PairSource
from kinscore.job.scheduling import Scheduling
from kinscore.job.spec import DataSpec
from kinscore.job.targets import Scored
from kinscore.job.validation import Selection, Validation
from kinscore.warehouse import redact

if TYPE_CHECKING:
    from kinscore.job.check import DiagnosticCheck

S = TypeVar("S", bound=Section)

_PLAIN_WORDS = {
    "missing": "is required",
    "tuple_type": "must be a list, such as [a, b]",
    "dict_type": "must be a mapping of names to values",
    "model_type": "must be a mapping of keys to values",
}


def parse_job(raw: Mapping[str, Any], base: Path) -> Job:
    """Check a rendered job. Relative paths start at the folder ``base``."""
    return _parse(Job, raw, base)


def parse_data(raw: Mapping[str, Any]) -> DataSpec:
    """Check the library's keywords. Relative paths start at the working directory."""
    return _parse(DataSpec, raw, Path.cwd())


def parse_source(key: str, raw: Mapping[str, Any], base: Path) -> Source:
    return _parse(Source, raw, base, within=(key,))


def parse_candidates(raw: Any) -> PairSource:
    return _parse(PairSource, raw, Path.cwd(), within=("candidates",))


def parse_scored(raw: Mapping[str, Any]) -> Scored:
    return _parse(Scored, raw, None)


def parse_model(raw: str | Mapping[str, Any] | ModelSpec) -> ModelSpec:
    return _parse(ModelSpec, raw, None, within=("model",))


def parse_validation(raw: Mapping[str, Any]) -> Validation:
    return _parse(Validation, raw, None, within=("validation",))


class _Selecting(Section):
    select: OrOff[Selection]


def parse_select(raw: Any) -> Selection | Literal[False]:
    return _parse(_Selecting, {"select": raw}, None).select


def parse_scheduling(raw: Any) -> Scheduling:
    return _parse(Scheduling, raw, None, within=("airflow",))


def parse_check(raw: Mapping[str, Any]) -> "DiagnosticCheck":
    from kinscore.job.check import DiagnosticCheck

    return _parse(DiagnosticCheck, raw, None)


def check_unrendered(raw: Mapping[str, Any], section: type[Section] = Job) -> None:
    """Refuse whatever is wrong with a job however its Jinja templates render."""
    try:
        section.model_validate(raw)
    except ValidationError as error:
        if problems := [problem for problem in error.errors() if not is_template(problem["input"])]:
            raise _job_error(problems) from None


def parse_as_of(value: str | date, key: str = "as_of") -> datetime:
    """Return an ISO 8601 date or time as a UTC timestamp. One without an offset is taken to be in UTC."""
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, AttributeError, OverflowError):
        raise JobError(f"{key}: {value!r} is not a date or time. Write 2025-01-31 or 2025-01-31T06:00:00Z.") from None


def _parse(section: type[S], raw: Any, base: Path | None, within: tuple[str, ...] = ()) -> S:
    try:
        return section.model_validate(raw, context={"base": base})
    except ValidationError as error:
        # Pydantic's own error holds the input, which may hold a credential.
        raise _job_error(error.errors(), within) from None


def _job_error(problems: list[ErrorDetails], within: tuple[str, ...] = ()) -> JobError:
    return JobError(redact("\n".join(_describe(problem, within) for problem in problems)))


def _describe(problem: ErrorDetails, within: tuple[str, ...]) -> str:
    steps = [step for step in (*within, *problem["loc"]) if not str(step).startswith("<")]
    if steps[:1] == ["features"]:
        steps = steps[:2]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"]).strip()
    elif problem["type"] == "missing" and key == "features":
        message = "is required. List the columns to predict from, or write [] for none"
    elif problem["type"] == "missing" and key == "target" and "edges" in problem["input"]:
        message = "is required. To predict the edges themselves, set task: links"
    elif problem["type"] == "literal_error" and key == "score":
        message = "must be 'unlabelled' or 'all', {where: …}, or for links {top: 10} or {least_expected: 100}"
    elif problem["type"] in _PLAIN_WORDS:
        message = _PLAIN_WORDS[problem["type"]]
    else:
        message = f"{problem['msg'].replace('Input should', 'must')}, not {redact(repr(problem['input']))[:80]}"
    stop = "" if message.endswith((".", "?", "…")) else "."
    return f"{key}: {message}{stop}" if key else message + stop
