"""How the links are shared among the nodes."""

from math import ceil

import numpy as np
from scipy.special import bdtr

from kinscore.data import LinkData

_QUANTILES = {"p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "p99": 0.99}


def degrees_of(data: LinkData) -> dict[str, np.ndarray]:
    """Return ``degree``, or ``out_degree`` and ``in_degree``."""
    return dict(zip(("out_degree", "in_degree") if data.directed else ("degree",), data.degrees(), strict=True))


def chance_degrees(data: LinkData) -> np.ndarray:
    """Return the degrees if every pair were as likely as any other: the binomial's quantiles, one for each node."""
    size = len(data)
    mean = data.density * (size - 1)
    below = bdtr(np.arange(min(size, ceil(mean + 10 * mean**0.5 + 20))), size - 1, data.density)
    return np.searchsorted(below, (np.arange(size) + 0.5) / size)


def summarise_degrees(name: str, degrees: np.ndarray) -> dict[str, float]:
    """A quantile is a degree that some node has. The tail is the share of links at the top hundredth of the nodes."""
    ranked = np.sort(degrees)
    quantiles = np.quantile(ranked, list(_QUANTILES.values()), method="inverted_cdf")
    return {
        f"zero_{name}": np.sum(ranked == 0),
        **{f"{key}_{name}": value for key, value in zip(_QUANTILES, quantiles, strict=True)},
        f"max_{name}": ranked[-1],
        f"std_{name}": ranked.std(),
        f"tail_{name}": ranked[-ceil(len(ranked) / 100) :].sum() / ranked.sum() if ranked[-1] else np.nan,
    }


def floors_up_to(largest: int) -> np.ndarray:
    """Return where bins start: one for each count below 12, then four to a doubling. The last is past ``largest``."""
    floors = [0]
    while floors[-1] <= largest:
        floors.append(floors[-1] + (1 if floors[-1] < 12 else 1 << (floors[-1].bit_length() - 3)))
    return np.array(floors)


def shares_by_bin(tally: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """:param tally: how often each count occurs, from zero up."""
    padded = np.pad(tally, (0, max(0, floors[-1] + 1 - len(tally))))
    return np.add.reduceat(padded, floors) / max(1, tally.sum())
