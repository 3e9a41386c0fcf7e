"""Models whose fit is made of other fits, which other tasks can do."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from kinscore.data import Dataset
from kinscore.models import Model
from kinscore.units import Units


class Composite(Model):
    @abstractmethod
    def parts(self, data: Dataset, seed: int, *, final: bool) -> Iterator[Units[Any]]:
        """Yield the units that ``fit`` gathers, as the ``parts`` of a ``Unit``."""

    @abstractmethod
    def fits(self, data: Dataset) -> int:
        """Return about how many plain fits it takes."""


def cost_of(model: Model, data: Dataset) -> int:
    return model.fits(data) if isinstance(model, Composite) else 1


def parts_of(model: Model, data: Callable[[], Dataset], seed: int, *, final: bool) -> Iterator[Units[Any]]:
    """What a fit sees can take long to make, so it is made only for a model that has parts."""
    if isinstance(model, Composite):
        yield from model.parts(data(), seed, final=final)
