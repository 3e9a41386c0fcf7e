"""The terms of an exponential random graph model, as a job writes them. Reading them needs no numerics."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kinscore.errors import JobError
from kinscore.stored import stored

DECAY = 0.5
_LARGEST = 10

# What each term takes.
ARGUMENTS = {
    **dict.fromkeys(("edges", "mutual", "triangle")),
    **dict.fromkeys(("nodecov", "nodeocov", "nodeicov", "nodefactor", "nodematch", "absdiff", "cosine"), "column"),
    "edgecov": "relation",
    **dict.fromkeys(("stars", "kstar", "ostar", "istar"), "k"),
    **dict.fromkeys(("gwdegree", "gwodegree", "gwidegree", "gwesp"), "decay"),
}
_DEFAULTS = {"k": 2, "decay": DECAY}


@stored("ergm_term")
@dataclass(frozen=True)
class ErgmTerm:
    """:param levels: the categories of a ``nodefactor`` that have a coefficient, once a fit has seen them."""

    name: str
    argument: Any = None
    levels: tuple[str, ...] | None = None

    def __str__(self) -> str:
        return self.name if self.argument is None else f"{{{self.name}: {self.argument}}}"


def parse_terms(written: Iterable[Any]) -> tuple[ErgmTerm, ...]:
    """Read a list such as ``[edges, {nodecov: wealth}, {kstar: [2, 3]}, {gwesp: {decay: 0.25}}]``."""
    terms = tuple(term for each in written for term in _parse(each))
    if not terms:
        raise JobError("lists no term. Start from [edges], or leave it out for the default")
    if repeated := [term for at, term in enumerate(terms) if term in terms[:at]]:
        raise JobError(f"lists {repeated[0]} twice")
    return terms


def _parse(written: Any) -> Iterator[ErgmTerm]:
    for name, given in written.items() if isinstance(written, Mapping) else [(written, None)]:
        if not isinstance(name, str) or name not in ARGUMENTS:
            raise JobError(f'unknown term "{name}". Choose from: {", ".join(ARGUMENTS)}')
        kind = ARGUMENTS[name]
        if kind is None:
            if given is not None:
                raise JobError(f"{name} takes no argument. Write it alone, as in [edges, triangle]")
            yield ErgmTerm(name)
            continue
        if isinstance(given, Mapping):
            if set(given) != {kind}:
                raise JobError(f"{name} takes only its {kind}, and was given: {', '.join(map(str, given))}")
            given = given[kind]
        for each in given if isinstance(given, list | tuple) and given else [given]:
            yield ErgmTerm(name, _argument(name, kind, _DEFAULTS.get(kind) if each is None else each))


def _argument(name: str, kind: str, given: Any) -> str | int | float:
    is_plain = isinstance(given, str | int | float) and not isinstance(given, bool)
    if kind not in _DEFAULTS:
        if not is_plain or not str(given).strip():
            raise JobError(f"{name} needs the name of a {kind}, as in {{{name}: my_{kind}}}")
        return str(given)
    try:
        number = float(given) if is_plain else math.nan
    except ValueError:
        number = math.nan
    if kind == "k" and number not in range(2, _LARGEST + 1):
        raise JobError(f"{name} needs a whole number from 2 to {_LARGEST}, as in {{{name}: 2}}, and not {given!r}")
    if not 0 <= number <= _LARGEST:
        raise JobError(f"{name} needs a decay from 0 to {_LARGEST}, as in {{{name}: {DECAY}}}, and not {given!r}")
    return int(number) if kind == "k" else number
