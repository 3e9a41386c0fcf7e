"""A job's ``memory``: the size of its largest worker, or false for no refusal."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ByteSize, Discriminator, Tag, TypeAdapter, ValidationError

from kinscore.job.fields import Text

# Less is a number that lacks its unit.
_LEAST = 1_000_000


def size_in_bytes(size: str) -> int:
    """Read ``16 GB``, ``16 GiB`` or, as Kubernetes writes it, ``16Gi``."""
    try:
        found = TypeAdapter(ByteSize).validate_python(f"{size}B" if size.endswith("i") else size)
    except (ValidationError, OverflowError):
        found = ByteSize(0)
    if found < _LEAST:
        raise ValueError(f'"{size[:80]}" is not an amount of memory. Write one such as 16 GB or 512Mi, or false')
    return int(found)


def _size(size: str) -> str:
    size_in_bytes(size)
    return size


def _off(value: Any) -> Any:
    """Jinja renders a boolean as text."""
    return False if str(value).lower() in ("false", "no", "off") else value


Memory = Annotated[
    Annotated[Text, AfterValidator(_size), Tag("<on>")] | Annotated[Literal[False], Tag("<off>")],
    Discriminator(lambda value: "<off>" if value is False else "<on>"),
    BeforeValidator(_off),
]
