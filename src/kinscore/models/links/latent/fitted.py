"""A graph's latent space, and the second space that its links' values have."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import LinkData
from kinscore.linalg.threads import parallel_map
from kinscore.models.contract import Term
from kinscore.models.links.contract import Layout, LinkFit
from kinscore.models.links.latent.design import Columns, PairDesign, columns_of
from kinscore.models.links.latent.geometry import EFFECTS
from kinscore.models.links.latent.nearest import Nearest
from kinscore.models.links.latent.sampler import disagreement
from kinscore.models.links.latent.simulation import draw_graph
from kinscore.models.links.latent.space import Space, principal_axes
from kinscore.seeds import generator
from kinscore.stored import stored

if TYPE_CHECKING:
    from kinscore.models.links.latent.model import LatentRule

_STRIP = 1 << 16
_MOST_DISAGREEMENT = 1.1
_NO_ERROR = "it moves with the scale of the positions, and only estimator: bayes gives its error"


@stored("latent_part")
@dataclass(frozen=True, eq=False)
class Part:
    """The fit to presence, or to values.

    :param covariance: of the coefficients. NaN where the errors were skipped.
    :param centre: with ``unit``, what turns a predicted value back into the user's.
    """

    space: Space
    design: PairDesign
    covariance: np.ndarray
    centre: float = 0.0
    unit: float = 1.0

    def predict(self, columns: Columns, src: np.ndarray, dst: np.ndarray, *, is_binary: bool) -> np.ndarray:
        out = np.empty(len(src))

        def fill(start: int) -> None:
            ends = [np.ascontiguousarray(each[start : start + _STRIP], np.int32) for each in (src, dst)]
            design = self.design(columns, *ends)
            out[start : start + _STRIP] = self.space.predict(ends[0], ends[1], design, is_binary=is_binary)

        parallel_map(fill, range(0, len(src), _STRIP))
        return self.centre + self.unit * out

    def terms(self, label: str | None) -> list[Term]:
        intercept, *rest = self.design.terms(self.unit * self.space.coefficients, self.unit**2 * self.covariance)
        intercept = replace(intercept, estimate=intercept.estimate + self.centre)
        if self.space.draws is None:
            intercept = replace(intercept, classical_std_error=np.nan, note=_NO_ERROR)
        return [replace(term, label=label) for term in (intercept, *rest)]


def value_columns(data: LinkData, presence: Space) -> Columns:
    """Return the covariates, and how close the ends of a pair are in the space of presence."""
    return {**columns_of(data), "closeness": lambda src, dst: presence.moments(*data.oriented(src, dst))[1]}


@stored("latent_fit")
@dataclass(frozen=True, eq=False)
class LatentFit(LinkFit):
    rule: "LatentRule"
    presence: Part
    value: Part | None
    is_exact: bool

    def log_odds(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        return self.presence.predict(columns_of(data), *data.oriented(src, dst), is_binary=True)

    def values(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray | None:
        if self.value is None or data.value is None:
            return None
        found = self.value.predict(value_columns(data, self.presence.space), *data.oriented(src, dst), is_binary=False)
        return np.clip(found, np.nanmin(data.value), np.nanmax(data.value))

    @cached_property
    def _nearest(self) -> Nearest:
        return Nearest(self.presence.space)

    def suggestions(self, data: LinkData, rows: np.ndarray, count: int) -> np.ndarray:
        return self._nearest(data, rows, count)

    def simulate(self, data: LinkData, count: int, seed: int) -> list[LinkData]:
        return [self._simulated(data, generator(seed, "latent graphs", number)) for number in range(count)]

    def _simulated(self, data: LinkData, random: np.random.Generator) -> LinkData:
        table, coefficients = self.presence.space.draw(random)
        design = partial(self.presence.design, columns_of(data))
        return draw_graph(data, self.presence.space.geometry, table, lambda *ends: coefficients @ design(*ends), random)

    def layout(self) -> Layout:
        space = self.presence.space
        effects = {"position_error": np.sqrt(space.doubt).astype(float)}
        if space.prior[0]:
            sender, receiver = space.table[:, [0, int(space.geometry.directed)]].T.astype(float)
            effects |= {"sender": sender, "receiver": receiver}
        positions = principal_axes(space.positions, space.geometry)[0]
        return Layout(positions, effects=effects, is_by_distance=space.geometry.is_distance)

    def terms(self) -> list[Term]:
        return self.presence.terms(None) + (self.value.terms("value") if self.value else [])

    def statistics(self) -> dict[str, float]:
        space = self.presence.space
        found = {"dimensions": space.dimensions, "position_sd": np.sqrt(space.prior[EFFECTS:].mean())}
        if space.prior[0]:
            found["sender_sd"], found["receiver_sd"] = np.sqrt(space.prior[[0, int(space.geometry.directed)]])
        if self.value:
            found["value_dimensions"] = self.value.space.dimensions
        if space.draws is not None:
            found["r_hat"] = max(disagreement(part.space) for part in (self.presence, self.value) if part)
        return {name: float(value) for name, value in found.items()}

    def remarks(self) -> list[str]:
        likelihood, figures = "exact" if self.is_exact else "case-control", self.statistics()
        found = [
            f"The positions have {figures['dimensions']:.0f} dimensions, and the likelihood is the {likelihood} one."
        ]
        if figures.get("r_hat", 1) > _MOST_DISAGREEMENT:
            found.append(
                f"The sampler's chains disagree (R̂ = {figures['r_hat']:.2f}). Raise draws, or lower dimensions."
            )
        return found
