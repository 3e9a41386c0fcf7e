"""Choose the ridge penalty by validation within the training rows."""

from dataclasses import replace

import numpy as np

from kinscore.data.imbalance import thinning
from kinscore.models.logit.likelihood import Likelihood
from kinscore.seeds import generator

_FOLDS = 5
# Inner folds are run until this many labels have been held out.
_HELD_OUT = 600
# With this many labels for each parameter, no sensible penalty changes the fit.
_PLENTY = 100
# A smaller gain in held-out log-likelihood is noise, and the stronger penalty stands.
_WORTHWHILE = 0.5
_PATH = 100 * 3.0 ** -np.arange(9)


def choose_penalty(likelihood: Likelihood, origin: np.ndarray, seed: int) -> tuple[float, np.ndarray]:
    """Relax the penalty while the held-out pseudo-likelihood improves. Return it, and a start for the fit.

    :param origin: rows with the same one are copies, and stay in one fold.
    """
    start = np.zeros(len(likelihood.penalties))
    telling = likelihood.telling_labels
    if likelihood.design.width == 1 or telling >= _PLENTY * len(start) or min(telling, len(np.unique(origin))) < _FOLDS:
        return 1.0, start
    random = generator(seed, "penalty")
    if not (factor := thinning(likelihood.observed.argmax(axis=0), random)).all():
        likelihood = replace(likelihood, weight=likelihood.weight * factor).take(np.flatnonzero(factor))
    _, first, inverse = np.unique(origin[factor > 0], return_index=True, return_inverse=True)
    folds = random.permutation(len(first))[np.argsort(np.argsort(first))][inverse] % _FOLDS
    used = range(min(_FOLDS, -(-_HELD_OUT * _FOLDS // telling)))
    splits = [[likelihood.take(np.flatnonzero(side)) for side in (folds != fold, folds == fold)] for fold in used]
    best, best_loss, fits = _PATH[0], np.inf, [start] * len(splits)
    for penalty in _PATH:
        trials = [
            replace(inner, penalty=penalty).maximise(fit, 0.5) for (inner, _), fit in zip(splits, fits, strict=True)
        ]
        loss = sum(held_out.at(fit).loss for (_, held_out), fit in zip(splits, trials, strict=True))
        if loss > best_loss - _WORTHWHILE:
            break
        best, best_loss, fits = penalty, loss, trials
    return float(best), np.mean(fits, axis=0)
