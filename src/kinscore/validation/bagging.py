"""Any model, as the mean of its fits to pseudosamples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from kinscore.data import Dataset, PositiveOnly
from kinscore.models import Fitted, Model
from kinscore.resampling.iid import IidBootstrap
from kinscore.resampling.subgraph import SubgraphBootstrap
from kinscore.seeds import generator
from kinscore.stored import stored
from kinscore.units import Units, gather
from kinscore.validation.composite import Composite

# A member draws again, at most so many times, while its pseudosample has too few labels for a fit.
_DRAWS = 20
_LEAST_LABELS = 3


@stored("bagging")
@dataclass(frozen=True, eq=False)
class FittedBagging(Fitted):
    """The members predict on the real links, with every known label as evidence."""

    members: tuple[Fitted, ...]
    method: str

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return reduce(np.add, (each.predict(data, rows) for each in self.members)) / len(self.members)

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return reduce(np.add, (each.predict_own(data, rows) for each in self.members)) / len(self.members)

    def remarks(self) -> list[str]:
        return [
            f"The scores are the mean of {len(self.members)} fits to {self.method} pseudosamples, "
            "so there are no coefficients and no single tree to read."
        ]


@dataclass(frozen=True)
class Bagging(Composite):
    model: Model
    method: str = "subgraph"
    members: int = 25

    def check(self, data: Dataset) -> None:
        self.model.check(data)

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> FittedBagging:
        fits = gather(self._members(data, seed), "Members", parallel=True)
        return FittedBagging(tuple(fits.values()), self.method)

    def parts(self, data: Dataset, seed: int, *, final: bool) -> Iterator[Units[Fitted]]:
        yield self._members(data, seed)

    def fits(self, data: Dataset) -> int:
        return self.members

    def _members(self, data: Dataset, seed: int) -> Units[Fitted]:
        bootstrap = SubgraphBootstrap(data, seed) if self.method == "subgraph" else IidBootstrap(data, seed)

        def member(number: int) -> Fitted:
            own_seed = int(generator(seed, "bagging member", number).integers(2**31))
            return self.model.fit(self.sample(data, bootstrap, number), own_seed, final=False)

        return {f"member {number + 1}": partial(member, number) for number in range(self.members)}

    def sample(self, data: Dataset, bootstrap: SubgraphBootstrap | IidBootstrap, member: int) -> Dataset:
        """Return what a member is fitted to. Where labels are so few that no draw will do, that is the data itself."""
        # With confirmed cases models read labels two hops away, where a row's own copy lies. New links can make cycles.
        keeps_links = isinstance(data.task, PositiveOnly) or self.model.refuses_cycles
        for draw in range(_DRAWS):
            sample = bootstrap.pseudosample(member * _DRAWS + draw)
            if _can_be_fitted(sample.observed):
                return _weighted_like(data, sample) if keeps_links else sample
        return data


def _can_be_fitted(sample: Dataset) -> bool:
    rows = sample.training_rows
    return len(np.unique(sample.origin[rows])) >= _LEAST_LABELS and bool(np.ptp(sample.target[rows]) > 0)


def _weighted_like(data: Dataset, sample: Dataset) -> Dataset:
    """Weigh each row by its number of copies. One that has none is still evidence for its neighbours."""
    copies = np.bincount(sample.origin, minlength=data.origin.max() + 1)[data.origin]
    companions = tuple(replace(each, weight=each.weight * copies) for each in data.companions)
    return replace(data, weight=data.weight * copies, companions=companions)
