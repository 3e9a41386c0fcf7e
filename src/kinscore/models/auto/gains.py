"""How much each source of evidence added to those before it."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from kinscore.models.auto.coding import Coding
from kinscore.models.auto.first_layer import FEATURES
from kinscore.models.auto.linear_blend import Blending
from kinscore.models.auto.spreading import Key
from kinscore.models.contract import Term

# A source, its relation, and the share of the constant's held-out loss that it removes.
Gain: TypeAlias = tuple[str, str | None, float]

NEIGHBOURS_LABELS = "neighbours' labels"

_ANSWERS = ("the linear blend", "trees on its errors", "trees on its sources")
_GAIN = "the share of the constant's loss that it removes, after the sources before it"
_SHARE = "its share in the final prediction"
_WEIGHT = "in the linear blend; sources overlap, so it predicts and does not explain"


def gains_of(blending: Blending, coding: Coding, margins: list[np.ndarray]) -> tuple[Gain, ...]:
    """:param margins: held out: with own features, with neighbours' too, with their labels, and after the trees."""
    examples, keys = blending.examples, blending.keys
    relations = list(dict.fromkeys(relation for _, relation in keys if relation is not None))
    own, features, linear, corrected = margins
    steps: dict[tuple[str, str | None], np.ndarray] = {
        ("own features", None): own,
        ("neighbours' features", None): features,
    }
    for count, relation in enumerate(relations[:-1], 1):
        used = np.array([name in FEATURES or each in relations[:count] for name, each in keys])
        steps[NEIGHBOURS_LABELS, relation] = blending.fit_one(used, 3.0, True)[1]
    steps |= {(NEIGHBOURS_LABELS, relations[-1]): linear, ("interactions", None): corrected}
    losses = [examples.losses(each).sum() for each in (np.tile(coding.start, (len(own), 1)), *steps.values())]
    shares = -np.diff(np.minimum.accumulate(losses)) / (losses[0] or 1)
    return tuple((*key, abs(float(share))) for key, share in zip(steps, shares, strict=True))


def blend_terms(gains: Iterable[Gain], shares: Iterable[float], keys: Iterable[Key], weights: np.ndarray) -> list[Term]:
    answers, weighted = zip(_ANSWERS, shares, strict=False), zip(keys, weights, strict=False)
    return [
        *(Term(f"gain from {name}", gain, relation=relation, note=_GAIN) for name, relation, gain in gains),
        *(Term(f"share of {name}", float(share), note=_SHARE) for name, share in answers),
        *(Term(f"weight of {name}", float(each), relation=via, note=_WEIGHT) for (name, via), each in weighted),
    ]


def blend_remarks(gains: Iterable[Gain], layout: tuple[tuple[str, str], ...]) -> list[str]:
    has_several = len({name for name, _ in layout}) > 1
    parts, left = [], 1.0
    for name, relation, gain in gains:
        # Like the lift, and unlike the gain itself, this is a share of what the sources before have left.
        parts.append(f"{name}{f' along {relation}' if relation and has_several else ''} {gain / (left or 1):.0%}")
        left -= gain
    return [f"Each source in turn removes this share of the loss that is left: {', '.join(parts)}."] if parts else []
