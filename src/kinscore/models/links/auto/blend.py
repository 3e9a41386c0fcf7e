"""From the evidence on hidden links and sampled non-links to log-odds: a logistic regression, then boosted trees."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kinscore.data.design import Design
from kinscore.errors import DataError
from kinscore.linalg.newton import ascend
from kinscore.models.learners import BoostedTrees, Examples, Rule
from kinscore.models.learners.forest import Forest
from kinscore.models.learners.trees import stopping_folds
from kinscore.stored import stored

# Columns have a variance of one, and no value counts as further from the mean than this.
_REACH, _PENALTY = 6, 10.0


@stored("link_blend")
@dataclass(frozen=True, eq=False)
class Blend:
    """Gives the log-odds of a link, less those of the graph's density."""

    names: tuple[str, ...]
    centre: np.ndarray
    scale: np.ndarray
    slopes: np.ndarray
    trees: Rule

    @classmethod
    def fit(
        cls, columns: dict[str, np.ndarray], is_link: np.ndarray, offset: np.ndarray, pair: np.ndarray, seed: int
    ) -> "Blend":
        """:param offset: what the sampling of the pairs adds to their log-odds, so that the blend need not learn it.
        :param pair: a number that is the same wherever a pair recurs.
        """
        if len(np.unique(is_link)) < 2:
            return cls((), np.zeros(0), np.zeros(0), np.zeros(1), Forest.parse("", np.zeros(2), 1))
        centre, spread = (
            np.array([each(column, dtype=float) for column in columns.values()]) for each in (np.mean, np.std)
        )
        scale = np.where(spread > 1e-9 * np.abs(centre), spread, np.inf)
        design = _design(len(is_link), list(columns.values()), centre, scale)
        slopes = _logistic(design, is_link, offset)
        examples = Examples(design, is_link.astype(float), np.ones(len(design)), 2, pair)
        start = np.column_stack([np.zeros(len(design)), offset + design.dense @ slopes])
        trees = BoostedTrees().cross_fit(examples, stopping_folds(examples, seed), seed, start)
        return cls(tuple(columns), centre, scale, slopes, trees)

    def __call__(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        if lacking := [name for name in self.names if name not in columns]:
            raise DataError(
                f'The model was fitted with "{lacking[0]}", which this graph does not give. Load it with the same '
                "features, relations, `directed` and `time`, or fit again."
            )
        design = _design(
            len(next(iter(columns.values()))), [columns[name] for name in self.names], self.centre, self.scale
        )
        return np.asarray(design.dense @ self.slopes + self.trees.margins(design)[:, 1])


def _design(size: int, columns: list[np.ndarray], centre: np.ndarray, scale: np.ndarray) -> Design:
    dense = np.ones((len(columns) + 1, size), np.float32)
    for at, column in enumerate(columns):
        dense[at + 1] = np.clip((column - centre[at]) / scale[at], -_REACH, _REACH)
    return Design.of_dense(np.ascontiguousarray(dense.T))


def _logistic(design: Design, is_link: np.ndarray, offset: np.ndarray) -> np.ndarray:
    def at(slopes: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        chances = expit(margins := offset + design.dense @ slopes)
        value = float(np.sum(is_link * margins - np.logaddexp(0, margins)))
        return value, (is_link - chances) @ design.dense, design.gram(chances * (1 - chances))

    return ascend(at, np.zeros(design.width), np.append(1.0, np.full(design.width - 1, _PENALTY)), 0.1).point
