"""One classifier of pairs of a row and a label, which all labels share, so that a rare one learns from the rest."""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.data.design import Design
from kinscore.models.auto.gains import NEIGHBOURS_LABELS, Gain
from kinscore.models.auto.linear_blend import credence
from kinscore.models.auto.spreading import Key
from kinscore.models.auto.weights import Blend, Prior, cross_fit_weights, margins_of
from kinscore.models.learners import Average, BoostedTrees, Examples
from kinscore.models.multilabel.first_layer import FEATURES, OWN
from kinscore.stored import stored

OWN_STAGE, FEATURES_STAGE, LAST_STAGE = range(3)

_START = np.zeros(2)
# On the square of a source's weight, for blends from cautious to free, and whether a weight may be negative.
_PRIORS = ((100.0, False), (3.0, False), (3.0, True))
# With fewer pairs of the rarer kind, or fewer rows, the trees find nothing that the blend has not.
_FEWEST_PAIRS, _FEWEST_ROWS = 300, 100


@dataclass(frozen=True, eq=False)
class Pairs:
    """:param sources: pairs × sources. The first is the prior's log-odds, and the others are changes to them.
    :param context: what only the trees see, of the row and of the label.
    """

    sources: np.ndarray
    context: np.ndarray

    def margins(self, parameters: np.ndarray) -> np.ndarray:
        return margins_of(self.sources[:, None], parameters, _START)

    def design(self, margins: np.ndarray) -> Design:
        """Trees cannot add, so they see each source with the prior in it."""
        prior = self.sources[:, :1]
        dense = np.hstack([margins[:, 1:], prior, prior + self.sources[:, 1:], self.context], dtype=np.float32)
        return Design.of_dense(dense)


@stored("stacker")
@dataclass(frozen=True, eq=False)
class Stacker:
    """:param parameters: of the linear blend at each stage: own features, neighbours' features too, and everything.
    :param trees: add to the last stage's log-odds, in the proportion ``share``.
    """

    keys: tuple[Key, ...]
    parameters: np.ndarray
    trees: Average | None
    share: float
    gains: tuple[Gain, ...]

    def linear(self, pairs: Pairs, stage: int) -> np.ndarray:
        return pairs.margins(self.parameters[stage])[:, 1]

    def log_odds(self, pairs: Pairs) -> np.ndarray:
        margins = pairs.margins(self.parameters[LAST_STAGE])
        if self.trees is not None:
            margins += self.share * self.trees.margins(pairs.design(margins))
        return margins[:, 1]


def fit_stacker(keys: tuple[Key, ...], pairs: Pairs, examples: Examples, folds: np.ndarray, seed: int) -> Stacker:
    """:param examples: of the pairs, sorted by fold, with each one's row as its origin."""
    parameters, margins = zip(*_stages(keys, pairs, examples, folds), strict=True)
    trees, share, last = None, 0.0, margins[-1]
    if len(np.unique(examples.origin)) >= _FEWEST_ROWS:
        posed, held = replace(examples, design=pairs.design(last)), np.flatnonzero(folds == 0)
        trees = BoostedTrees(_FEWEST_PAIRS).cross_fit(posed, np.where(folds == 0, 0, -1), seed, last)
        before, after = last[held], last[held] + trees.margins(posed.design.take(held))
        losses = [_by_row(examples.take(held), each) for each in (before, after)]
        share = float(credence(losses)[1])
        kept = _by_row(examples.take(held), before + share * (after - before)).sum() / (losses[0].sum() or 1)
    prior = pairs.margins(np.eye(len(keys) + 1)[0])
    totals = [examples.losses(each).sum() for each in (prior, *margins)]
    totals.append(totals[-1] * (kept if trees else 1))
    removed = np.abs(np.diff(np.minimum.accumulate(totals))) / (totals[0] or 1)
    names = ("own features", "neighbours' features", NEIGHBOURS_LABELS, "interactions")
    gains = tuple((name, None, float(each)) for name, each in zip(names, removed, strict=True))
    return Stacker(keys, np.array(parameters), trees, share, gains)


def _stages(
    keys: tuple[Key, ...], pairs: Pairs, examples: Examples, folds: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each stage's parameters and held-out margins. A stage is averaged with the one before it."""
    whole = Blend(examples, pairs.sources[:, None], _START)
    parts = [whole.take(np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    own, features = (np.array([True, *(name in names for name, _ in keys[1:])]) for names in (OWN, FEATURES))
    # With few rows no fitted blend beats one learner's word as it is.
    units = np.eye(len(keys) + 1)
    fits = [(each, pairs.margins(each)) for each in np.maximum(units[0], units[np.flatnonzero(own)])]
    stages = []
    for used, priors in ((own, _PRIORS[1:2]), (features, _PRIORS[1:2]), (np.ones_like(own), _PRIORS)):
        for penalty, is_signed in priors:
            penalties = np.array([1e-3, *[penalty] * (len(keys) - 1), 1.0])
            fits.append(cross_fit_weights(parts, Prior(used, penalties, is_signed), fits[-1][0]))
        parameters, margins = zip(*fits, strict=True)
        shares = credence([_by_row(examples, each) for each in margins])
        stages.append((shares @ np.array(parameters), np.tensordot(shares, margins, 1)))
        fits = [stages[-1]]
    return stages


def _by_row(examples: Examples, margins: np.ndarray) -> np.ndarray:
    """A row's labels go together, so it is the rows whose losses are independent."""
    return np.bincount(np.unique(examples.origin, return_inverse=True)[1], examples.losses(margins))
