"""What a model and its fit must offer. Validation, scoring and storage rest on this alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kinscore.data import Dataset
from kinscore.errors import DataError
from kinscore.graph import Relation


def directions(data: Dataset) -> dict[tuple[str, bool], Relation]:
    """Return the relations by name, and by whether they are followed backwards. In a panel that is into the future."""
    found = {}
    for name, relation in data.relations.items():
        found[name, False] = relation
        if relation.directed and data.timeline is None:
            found[name, True] = relation.transposed
    return found


def other_relations(fitted_on: Iterable[str], data: Dataset) -> DataError:
    had, has = (
        ", ".join(f'"{name}"' for name in dict.fromkeys(each)) or "none" for each in (fitted_on, data.relations)
    )
    return DataError(
        "relations: the model was fitted on other relations, or with another `directed` or `time`, than "
        f"this data has. The model had {had}, and the data has {has}. Load it the same way, or fit again."
    )


def information_criteria(log_likelihood: float, parameters: int, labels: int) -> dict[str, float]:
    deviance = -2 * float(log_likelihood)
    criteria = {"aic": deviance + 2 * parameters, "bic": deviance + float(np.log(labels)) * parameters}
    return {"log_likelihood": float(log_likelihood), **criteria}


@dataclass(frozen=True)
class Term:
    """One coefficient, in the user's units. NaN stands for a figure that the data cannot give.

    :param unshrunk: where a penalty matters, the estimate without it, and how many times larger its error would be.
    :param note: why it has no interval, where its model gives none.
    :param rests_on_extremes: a few large errors decide it, so its interval is never narrower than the classical one.
    :param robust_std_error: of a model of links, where it has a better one than the classical.
    """

    name: str
    estimate: float
    classical_std_error: float = np.nan
    label: str | None = None
    relation: str | None = None
    unshrunk: tuple[float, float] | None = None
    note: str | None = None
    rests_on_extremes: bool = False
    robust_std_error: float | None = None

    @property
    def best_std_error(self) -> float:
        return self.classical_std_error if self.robust_std_error is None else self.robust_std_error


@dataclass(frozen=True, eq=False)
class Influence:
    """Each row's share of the error in some terms.

    :param terms: positions in the fit's ``terms``.
    :param rows: the rows that have any share.
    :param values: maps a slice of ``terms`` to a matrix with a row for each of ``rows``. All terms
        at once could be too large to hold.
    """

    terms: np.ndarray
    rows: np.ndarray
    values: Callable[[slice], np.ndarray]


class Fitted(ABC):
    """A stored dataclass of parameters. It holds nothing by row position, so it can predict on any dataset."""

    # It reads only the labels of a row's own id that were known by its period, so none need be hidden from it.
    looks_back: ClassVar[bool] = False

    @abstractmethod
    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """Predict rows whose labels are unknown, with every known label as evidence."""

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """Predict rows from their own features alone, whatever the links and the labels.

        Override this where a node without links is not like one whose neighbours are average.
        """
        return self.predict(data.without_links().hide(rows), rows)

    def view(self, data: Dataset) -> Dataset:
        """Return the dataset with the links that this fit reads, where it has candidates for them."""
        return data

    def evidence(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """Return what the rows' intervals depend on: the dataset's evidence or, for forecasts, two columns.

        Those are each forecast's standard deviation, and its steps from the last outcome that it rests on.
        """
        return self.view(data).evidence[rows]

    def baselines(self) -> dict[str, "Fitted"]:
        """Return the fits of other models, by name, that were made on the way to this one."""
        return {}

    def remarks(self) -> list[str]:
        """Return what a run should say of this fit, in sentences."""
        return []

    def terms(self) -> list[Term]:
        return []

    def influence(self, data: Dataset, seed: int) -> Influence | None:
        """Return the influence values on the data that was fitted, if the model has any."""
        return None

    def all_terms(self, data: Dataset, seed: int) -> tuple[list[Term], Influence | None]:
        """Return the terms and then any figures that follow from them and the data, with the influence on them all."""
        return self.terms(), self.influence(data, seed)

    def statistics(self, data: Dataset, seed: int) -> dict[str, float]:
        """Return figures of the fit as a whole, such as its information criteria, on the data that was fitted."""
        return {}


class Model(ABC):
    """A frozen dataclass of options."""

    # The values that validation chooses among, for each option that a job leaves out.
    tries: ClassVar[Mapping[str, tuple[Any, ...]]] = {}
    refuses_cycles: ClassVar[bool] = False

    @property
    def is_lean(self) -> bool:
        """Whether a fit takes one core and little memory, so that two can run side by side on any graph."""
        return False

    def check(self, data: Dataset) -> None:  # noqa: B027
        """Refuse, without a fit, a dataset that this model cannot be fitted to."""

    @abstractmethod
    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> Fitted:
        """Fit on the training rows. A fit that is not ``final`` only has to predict, so it may skip the errors."""
