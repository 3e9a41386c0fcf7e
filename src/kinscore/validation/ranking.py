"""How the candidate weights compare, and the fit that keeps the best of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.candidates import Chosen
from kinscore.data.metrics import Metric, share_removed
from kinscore.models import Fitted, Influence, Term
from kinscore.models.trees import FittedTree
from kinscore.records import to_table
from kinscore.resampling import Sample
from kinscore.stored import stored
from kinscore.validation.bounds import metric_bounds

EXCESS_LOSS = "excess_loss"
CHOSEN, CLOSE, WORSE = "chosen", "cannot be told from the best", "worse than the best"

RANKING = pa.schema(
    [("weights", pa.string())]
    + [(name, pa.float64()) for name in (EXCESS_LOSS, "lower", "upper")]
    + [("verdict", pa.string())]
)
_MAX_NAMED = 5


@stored("rank")
@dataclass(frozen=True)
class Rank:
    """A candidate's held-out loss over the winner's, less one. The winner's own would flatter it."""

    weights: str
    excess_loss: float
    lower: float
    upper: float
    verdict: str


def rank(losses: Mapping[str, Metric], best: str, sample: Callable[[str], Sample], level: float) -> tuple[Rank, ...]:
    """Put the best first. Any other might have won by chance, so the intervals share their error rate (Bonferroni).

    :param sample: gives the bootstrap on which a candidate is compared with the best.
    """
    others = []
    for name in filter(best.__ne__, losses):
        lift = share_removed(losses[name], losses[best])
        # With few communities and many candidates, an interval may have no upper end.
        with np.errstate(over="ignore"):
            (bounds,) = metric_bounds([lift], sample(name), 1 - (1 - level) / (len(losses) - 1))
        lower, upper = -float(bounds["upper"]), -float(bounds["lower"])
        others.append(Rank(name, 0.0 - lift.value, lower, upper, WORSE if lower > 0 else CLOSE))
    others.sort(key=lambda each: np.nan_to_num(each.excess_loss, nan=np.inf))
    return Rank(best, 0.0, np.nan, np.nan, CHOSEN), *others


@stored("choice")
@dataclass(frozen=True, eq=False)
class FittedChoice(Fitted):
    """A fit on the chosen weights, which it picks out of any dataset that has candidates.

    :param names: by relation, that of its chosen form.
    :param ranks: empty in a fit that only has to predict.
    """

    fitted: Fitted
    chosen: Chosen
    names: dict[str, str]
    ranks: tuple[Rank, ...]

    def view(self, data: Dataset) -> Dataset:
        return data.choose(self.chosen)

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self.fitted.predict(self.view(data), rows)

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self.fitted.predict_own(self.view(data), rows)

    def evidence(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self.fitted.evidence(self.view(data), rows)

    def baselines(self) -> dict[str, Fitted]:
        return self.fitted.baselines()

    def terms(self) -> list[Term]:
        return self.fitted.terms()

    def influence(self, data: Dataset, seed: int) -> Influence | None:
        return self.fitted.influence(self.view(data), seed)

    def all_terms(self, data: Dataset, seed: int) -> tuple[list[Term], Influence | None]:
        return self.fitted.all_terms(self.view(data), seed)

    def statistics(self, data: Dataset, seed: int) -> dict[str, float]:
        return self.fitted.statistics(self.view(data), seed)

    def remarks(self) -> list[str]:
        if not self.ranks:
            return self.fitted.remarks()
        close = [each.weights for each in self.ranks if each.verdict == CLOSE]
        named = "; ".join([*close[:_MAX_NAMED], *["…"] * (len(close) > _MAX_NAMED)])
        rivals = f"{len(close)} cannot be told from it: {named}." if close else "Every other is worse."
        return [
            f"Of {len(self.ranks)} candidates, {self.ranks[0].weights} did best. {rivals}",
            *self.fitted.remarks(),
        ]


def find_tree(fitted: Fitted) -> FittedTree | None:
    """Return the fit, or the one on the chosen weights, if it is one tree."""
    inner = fitted.fitted if isinstance(fitted, FittedChoice) else fitted
    return inner if isinstance(inner, FittedTree) else None


def ranking_table(fitted: Fitted) -> pa.Table:
    """A row for each candidate, and none if there was no choice."""
    return to_table([vars(each) for each in (fitted.ranks if isinstance(fitted, FittedChoice) else ())], RANKING)
