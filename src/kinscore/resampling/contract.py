"""What a bootstrap must offer for statistics whose error is a sum of influence values over rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

UNMOVED = "no interval: no row moves it"
UNDEFINED = "no interval: it is undefined on some resamples"


@dataclass(frozen=True, eq=False)
class Spread:
    """One entry for each statistic. Its error over ``std_errors`` follows Student's t.

    :param notes: why a standard error is NaN; None for the others.
    """

    std_errors: np.ndarray
    degrees_of_freedom: np.ndarray
    notes: list[str | None]

    @classmethod
    def of(cls, std_errors: np.ndarray, degrees_of_freedom: np.ndarray) -> "Spread":
        """Where no row moves a statistic, as with a recall of zero, resampling says nothing of its error."""
        std_errors = np.where(np.isfinite(std_errors), std_errors, np.nan)
        is_moved = std_errors > 0
        notes = [None if each > 0 else UNMOVED if each == 0 else UNDEFINED for each in std_errors]
        return cls(np.where(is_moved, std_errors, np.nan), degrees_of_freedom, notes)

    @classmethod
    def refused(cls, count: int, note: str) -> "Spread":
        return cls(np.full(count, np.nan), np.full(count, np.nan), [note] * count)

    def half_widths(self, level: float) -> np.ndarray:
        return self.std_errors * stdtrit(self.degrees_of_freedom, (1 + level) / 2)

    def p_values(self, estimates: np.ndarray) -> np.ndarray:
        """Two-sided, against a true value of zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * stdtr(self.degrees_of_freedom, -np.abs(estimates) / self.std_errors)


class Sample(ABC):
    """A bootstrap that is prepared for one set of rows."""

    @abstractmethod
    def spread(self, influence: np.ndarray, contrasts: bool = False) -> Spread:
        """Return the spread of each statistic, given its influence values as a column.

        :param contrasts: the statistics compare rows, as a slope does, so a shift that all rows share leaves them be.
        """


class Bootstrap(ABC):
    """Holds what depends on the graph alone, for any number of statistics."""

    @abstractmethod
    def on(self, rows: np.ndarray) -> Sample:
        """Prepare for statistics to which only these rows contribute."""
