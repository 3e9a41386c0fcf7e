"""What a job predicts, and the rows that it fits on and scores."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from kinscore.job.fields import Integer, Section, Text, as_text

TaskName: TypeAlias = Literal["classification", "regression", "multilabel", "links"]

DEFAULT_TOP = 10
MAX_TOP = 1000


class Train(Section):
    """Picks and weighs the labelled rows to fit on. The others are still evidence for their neighbours."""

    where: Text | None = None
    weight: Text | None = None


class Scored(Section):
    """The rows that meet ``where``. For links, each one's ``top`` new links, or the ``least_expected`` of all."""

    where: Text | None = None
    top: Annotated[Integer, Field(ge=1, le=MAX_TOP)] | None = None
    least_expected: Annotated[Integer, Field(ge=1, lt=2**31)] | None = None

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if not (self.where or self.top or self.least_expected):
            raise ValueError("give where, a condition on the nodes, or for links top or least_expected")
        if self.least_expected and (self.where or self.top):
            raise ValueError("least_expected is among all the links, so it takes neither top nor where")
        return self


def _class_value(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    return value if isinstance(value, bool | int | float) else as_text(value)


# Tags in angle brackets are left out of error messages.
Score = Annotated[
    Annotated[Literal["unlabelled", "all"], Tag("<word>")] | Annotated[Scored, Tag("<where>")],
    Discriminator(lambda value: "<where>" if isinstance(value, Mapping | Scored) else "<word>"),
]

Positive = Annotated[bool | int | float | str, BeforeValidator(_class_value)]


class Target(Section):
    """One of several, written ``price``, or with keys that take the place of the job's: ``{name: price, task: …}``."""

    name: Text
    task: TaskName | None = None
    positive: Positive | None = None
    transform: Literal["log", "log1p"] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"name": value}


Targets = Annotated[
    Annotated[Text, Tag("<one>")] | Annotated[tuple[Target, ...], Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list | tuple) else "<one>"),
]
