"""One ridge regression for all labels, from one factorisation, with a logistic curve for each on its score."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from kinscore.data.design import Design
from kinscore.linalg.logistic import logistic
from kinscore.models.multilabel.marks import LabelRule, Marks, blocks

# The factorisation is cubic in the columns. Of a wider design's sparse ones, the most used are kept.
_WIDEST = 1500
# Penalties, as multiples of a row's mean squared length.
_PATH = 3000 * 2.5 ** -np.arange(16)
# The penalty and the curves' common slope are chosen on this many labels, and the penalty on about this many rows.
_DECIDING_LABELS, _DECIDING_ROWS = 48, 4000
# How far a label's slope is expected to be from the common one, as a share of it.
_SLOPES_DIFFER = 0.4


def fit_ridge(design: Design, marks: Marks, penalty: float | None = None) -> LabelRule:
    """:param design: a row for each of the marks'.
    :param penalty: by default, the one with the least leave-one-out error. The curves are fitted on such scores too.
    """
    kept, deciding = _most_used(design), marks.busiest(_DECIDING_LABELS)
    design = design.select(kept).astype(np.float32)
    coefficients = np.zeros((design.width, len(marks.prior)), np.float32)
    coefficients[0] = logit(marks.prior)
    if design.width == 1 or not len(deciding):
        return LabelRule(coefficients, kept)
    spectrum = _Spectrum.of(design, marks)
    penalty = spectrum.best_penalty(deciding) if penalty is None else penalty
    strips = np.array_split(np.arange(len(marks)), 1 + len(marks) // _DECIDING_ROWS)
    leverage = np.concatenate([spectrum.leverage(spectrum.turned(rows), rows, penalty) for rows in strips])

    def scored(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        target, size = spectrum.target(labels), np.sqrt(marks.prior[labels] * (1 - marks.prior[labels]), dtype="f")
        found = spectrum.axes @ (spectrum.moments(target) * spectrum.inverse(penalty)[:, None])
        return found / size, _left_out(design.dot(found), target, leverage) / size

    own_slopes = _curves(scored(deciding)[1], marks, deciding, 0.0, 0.1)[1]
    common = max(0.0, float(np.median(own_slopes)))
    spread = max(_SLOPES_DIFFER * common, float(own_slopes.std()) / 2, 1e-3)
    for labels in blocks(np.flatnonzero(marks.telling), len(marks)):
        found, scores = scored(labels)
        intercepts, slopes = _curves(scores, marks, labels, common, spread**-2)
        coefficients[:, labels] = found * slopes
        coefficients[0, labels] += intercepts
    return LabelRule(coefficients, kept)


def _most_used(design: Design) -> np.ndarray:
    uses, split = np.bincount(design.sparse.indices, minlength=design.sparse.shape[1]), design.dense.shape[1]
    kept = np.arange(design.width) < split
    kept[split + np.argsort(-uses, kind="stable")[: min(_WIDEST, np.count_nonzero(uses))]] = True
    return kept


@dataclass(frozen=True, eq=False)
class _Spectrum:
    """The centred design's principal axes. Their first row does the centring, through the constant column."""

    design: Design
    marks: Marks
    axes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, design: Design, marks: Marks) -> "_Spectrum":
        gram = design.gram(marks.weight)
        means = gram[0, 1:] / gram[0, 0]
        values, axes = np.linalg.eigh(gram[1:, 1:] - gram[0, 0] * np.outer(means, means))
        is_real = values > 1e-6 * gram.diagonal()[1:].max()
        axes = np.vstack([-means @ axes, axes])[:, is_real]
        return cls(design, marks, axes.astype(np.float32), values[is_real].astype(np.float32))

    def target(self, labels: np.ndarray) -> np.ndarray:
        return self.marks.columns(labels) - self.marks.prior[labels].astype(np.float32)

    def moments(self, target: np.ndarray) -> np.ndarray:
        return self.axes.T @ self.design.transposed_dot(target * self.marks.weight[:, None]).astype(np.float32)

    def inverse(self, penalty: float) -> np.ndarray:
        return 1 / (self.values + np.float32(penalty))

    def turned(self, rows: np.ndarray) -> np.ndarray:
        return self.design.take(rows).dot(self.axes)

    def leverage(self, turned: np.ndarray, rows: np.ndarray, penalty: float) -> np.ndarray:
        return np.asarray(self.marks.weight[rows] * (turned**2 @ self.inverse(penalty) + 1 / self.marks.weight.sum()))

    def best_penalty(self, labels: np.ndarray) -> float:
        """The error is taken after the best rescaling, since the curves rescale the scores anyway."""
        rows, target = np.arange(0, len(self.marks), 1 + len(self.marks) // _DECIDING_ROWS), self.target(labels)
        moments, turned, root = self.moments(target), self.turned(rows), np.sqrt(self.marks.weight[rows, None])

        def explained(penalty: float) -> float:
            fitted = turned @ (moments * self.inverse(penalty)[:, None])
            scores = root * _left_out(fitted, target[rows], self.leverage(turned, rows, penalty))
            scores += root * target[rows] * (root**2 / self.marks.weight.sum())
            return float(np.vdot(scores, root * target[rows]) / (np.linalg.norm(scores) or 1.0))

        return float(max(_PATH * self.values.sum() / len(self.marks), key=explained))


def _left_out(fitted: np.ndarray, target: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """Return what each row's fitted value would be without the row."""
    share = np.minimum(leverage, 0.999)[:, None]
    return np.asarray((fitted - share * target) / (1 - share))


def _curves(scores: np.ndarray, marks: Marks, labels: np.ndarray, centre: float, precision: float) -> np.ndarray:
    """Return each label's intercept and slope, by Newton's method, with a normal prior on the slope."""
    found = np.array([logit(marks.prior[labels]), np.zeros(len(labels))], np.float32)
    observed, weight, reach = marks.columns(labels), marks.weight, np.abs(scores).max(axis=0)
    moving = np.arange(len(labels))
    for _ in range(25):
        (intercept, slope), at_zero = found[:, moving], logistic(found[0, moving])
        chance = logistic(intercept + slope * scores)
        errors, spread = observed - chance, chance * (1 - chance)
        first = weight @ errors + 0.5 - at_zero
        second = weight @ (errors * scores) - precision * (slope - centre)
        level = weight @ spread + at_zero * (1 - at_zero) + 1e-3
        spread *= scores
        mixed, steep = weight @ spread, weight @ (spread * scores) + precision
        tilt = (second - mixed * first / level) / np.maximum(steep - mixed**2 / level, precision)
        step = np.array([(first - mixed * tilt) / level, tilt])
        size = np.abs(step[0]) + np.abs(step[1]) * reach[moving]
        found[:, moving] += step / np.maximum(1, size / 4)
        moving, scores, observed = (each[..., size > 0.1] for each in (moving, scores, observed))
        if not len(moving):
            break
    # A score that points the wrong way is chance.
    return np.where(found[1] > 0, found, [logit(marks.prior[labels]), np.zeros(len(labels))])
