"""The circular block bootstrap over periods, for one series or for too few to resample whole.

Every entity's rows of a period stay together, so shocks that they share are allowed for. With z a statistic's
influence summed by period, T periods, and S the sum of z over a block of L that starts at each, the variance is
ΣS² / (L (1 − L/T)), and no replicates need be drawn. It has about 1.5 (T/L − 1) degrees of freedom.
"""

import numpy as np

from kinscore.data import Dataset
from kinscore.errors import JobError
from kinscore.resampling.arguments import check_whole
from kinscore.resampling.community_moments import sums_by
from kinscore.resampling.contract import Bootstrap, Sample, Spread
from kinscore.resampling.pseudo_units import replicate_stream

TIME_BLOCKS = "time_blocks"

_FEW_ENTITIES = 30
_MIN_PERIODS = 8
_LEAST_BLOCKS = 3


def suits_time_blocks(data: Dataset) -> bool:
    """Say whether a dataset is a few series, each longer than they are many."""
    if data.timeline is None or (entities := int(data.timeline.entity.max(initial=0)) + 1) >= _FEW_ENTITIES:
        return False
    return len(np.unique(data.timeline.period)) > max(entities, _MIN_PERIODS)


def block_length(periods: int, persistence: float = 0.0) -> int:
    """1.3 √T or, if that is longer, twice the length that Andrews' rule gives an AR(1) of this persistence.

    Blocks that give the best variance are too short for intervals that cover.
    """
    persistence = min(max(persistence, 0), 0.99)
    andrews = 1.1447 * (periods * (2 * persistence / (1 - persistence**2)) ** 2) ** (1 / 3)
    return max(1, int(min(max(1.3 * np.sqrt(periods), 2 * andrews), periods / _LEAST_BLOCKS)))


class TimeBootstrap(Bootstrap):
    def __init__(self, data: Dataset, seed: int = 0) -> None:
        if data.timeline is None:
            raise JobError(f"validation.bootstrap: {TIME_BLOCKS} needs periods. Name them in nodes.time.")
        self._data, self._timeline, self._seed = data, data.timeline, check_whole("seed", seed, 0)

    def on(self, rows: np.ndarray) -> "PeriodSample":
        return PeriodSample(np.unique(self._timeline.period[rows], return_inverse=True)[1])

    @property
    def degrees_of_freedom(self) -> float:
        """Of the spread of the pseudosamples, however many are drawn."""
        count = len(np.unique(self._timeline.period))
        return _freedom(count, block_length(count))

    def pseudosample(self, replicate: int) -> Dataset:
        """Return as many periods as the data has. Rows keep their times, so a block's edge is a gap or a new series."""
        periods, ranks = np.unique(self._timeline.period, return_inverse=True)
        count, length = len(periods), block_length(len(periods))
        starts = replicate_stream(self._seed, TIME_BLOCKS, replicate).integers(count, size=-(-count // length))
        drawn = np.bincount((starts[:, None] + np.arange(length)).ravel()[:count] % count, minlength=count)[ranks]
        return self._data.take(np.concatenate([np.flatnonzero(drawn > copy) for copy in range(drawn.max())]))


class PeriodSample(Sample):
    """:param periods: numbers each row's period from 0, in order."""

    def __init__(self, periods: np.ndarray) -> None:
        self._periods, self._sizes = periods, np.bincount(periods)

    def spread(self, influence: np.ndarray, contrasts: bool = False) -> Spread:
        if (count := len(self._sizes)) < _MIN_PERIODS:
            note = f"no interval: it rests on {count} periods, and needs {_MIN_PERIODS}"
            return Spread.refused(influence.shape[1], note)
        sums = sums_by(self._periods) @ influence - np.outer(self._sizes, influence.mean(axis=0))
        return Spread.of(*np.transpose([_spread(column) for column in sums.T]))


def _spread(sums: np.ndarray) -> tuple[float, float]:
    count, squares = len(sums), sums @ sums
    length = block_length(count, sums[1:] @ sums[:-1] / squares if 0 < squares < np.inf else 0)
    running = np.cumsum(np.append(sums, sums[:length]))
    blocks = running[length:] - running[:-length]
    return np.sqrt(blocks @ blocks / (length * (1 - length / count))), _freedom(count, length)


def _freedom(count: int, length: int) -> float:
    return 1.5 * (count / length - 1)
