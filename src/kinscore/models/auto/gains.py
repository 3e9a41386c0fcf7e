"""How much each source of evidence added to those before it."""

from typing import TypeAlias

import numpy as np

from kinscore.models.auto.coding import Coding
from kinscore.models.auto.first_layer import FEATURES
from kinscore.models.auto.linear_blend import Blending

# A source, its relation, and the share of the constant's held-out loss that it removes.
Gain: TypeAlias = tuple[str, str | None, float]

NEIGHBOURS_LABELS = "neighbours' labels"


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
