"""A registry that imports a model when it is first asked for, since a job uses few of them."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TypeVar, cast

T = TypeVar("T")


class OnDemand(Mapping[str, T]):
    """:param places: for each key, a module under ``kinscore.models`` and a name in it, as in ``ising:Logistic``."""

    def __init__(self, **places: str) -> None:
        self._places = places

    def __getitem__(self, key: str) -> T:
        return cast(T, resolve_name(f"kinscore.models.{self._places[key]}"))

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
