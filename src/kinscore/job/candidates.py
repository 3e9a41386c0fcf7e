"""Options of a relation that may be lists, from which validation chooses."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Annotated, Any, ClassVar, Self, TypeAlias, TypeVar

from pydantic import AfterValidator, Discriminator, Tag, model_validator

from kinscore.job.fields import Section

MAX_CANDIDATES = 50

# One value for each of the options of a relation that may be lists.
Options: TypeAlias = dict[str, Any]

_T = TypeVar("_T")


def _distinct(values: tuple[_T, ...]) -> tuple[_T, ...]:
    if not values:
        raise ValueError("the list is empty. Give a value, or the candidates to choose from")
    if len(set(values)) < len(values):
        raise ValueError("lists a value twice")
    return values


OneOrMore = Annotated[
    Annotated[_T, Tag("<one>")] | Annotated[tuple[_T, ...], AfterValidator(_distinct), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list | tuple) else "<one>"),
]


def listed(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def check_count(candidates: int) -> None:
    if candidates > MAX_CANDIDATES:
        raise ValueError(
            f"the lists make {candidates:,} combinations, over the limit of {MAX_CANDIDATES}. Shorten them"
        )


class Learnable(Section):
    """A relation in which each of the keys in ``OPTIONS`` takes a value or a list."""

    OPTIONS: ClassVar[tuple[str, ...]] = ()

    def _idle(self, options: Options) -> dict[str, str]:
        """Return the options that have no effect beside the others, each with the reason."""
        return {}

    def _combinations(self) -> list[Options]:
        lists = [listed(getattr(self, key)) for key in self.OPTIONS]
        check_count(prod(map(len, lists)))
        return [dict(zip(self.OPTIONS, values, strict=True)) for values in product(*lists)]

    def candidates(self) -> dict[str, Options]:
        """Return each different combination, by a name such as ``nearest: 8, kernel: linear``."""
        varied, found = [key for key in self.OPTIONS if len(listed(getattr(self, key))) > 1], {}
        for options in self._combinations():
            idle = self._idle(options)
            name = ", ".join(f"{key}: {_shown(options[key])}" for key in varied if key not in idle)
            found[name] = options | {key: type(self).model_fields[key].default for key in idle}
        return found

    @model_validator(mode="after")
    def _every_option_counts(self) -> Self:
        idle = [self._idle(options) for options in self._combinations()]
        for key, reason in idle[0].items():
            if getattr(self, key) != type(self).model_fields[key].default and all(key in each for each in idle):
                raise ValueError(reason)
        return self


def idle_with_hops(options: Mapping[str, Any]) -> dict[str, str]:
    if options["hops"] == 1:
        return {key: f"{key} needs hops of 2 or more" for key in ("exactly", "decay")}
    return {"decay": "with exactly, all pairs are as far apart, so there is no decay"} if options["exactly"] else {}


def _shown(value: Any) -> str:
    return str(value).lower().removesuffix(".0")
