"""What the diagnostics come to, in plain words: how strong the dependence is, and which model suits it."""

from collections.abc import Iterable
from typing import Any

from kinscore.diagnostics.regression import Scores

Row = dict[str, Any]

# A network model is named only on evidence at this level, over all the tests that were looked at.
LEVEL = 0.01
_STRENGTHS = {"strong": 0.3, "moderate": 0.1, "weak": 0.0}
_REASONS = {
    "linear": "The links are unlikely to improve on the features",
    "lag": "The outcome seems to pass along the links",
    "error": "Linked nodes seem to share something that the features miss",
    "ising": "The neighbours' classes should improve on the features",
    "auto": "These tests cannot choose a model, so leave that to validation",
}
_SERIAL = {"durbin_watson": "Durbin-Watson", "engle_arch": "Engle's test"}
_OVER_TIME = {
    "ar_error": "What the features miss lasts from one period to the next",
    "ar_lag": "The outcome seems to carry over from one period to the next",
    "arch": "Large errors come in spells",
    "arch with lagged_response": "The outcome carries over to the next period, and large errors come in spells",
}


def strongest(rows: Iterable[Row]) -> Row | None:
    """Return the row furthest from its null, with its p-value multiplied by the number that were tested."""
    tested = [row for row in rows if row["p_value"] is not None]
    if not tested:
        return None
    best = max(tested, key=lambda row: abs(row["value"] - row["expected"]) / (row["std_error"] or float("inf")))
    return best | {"p_value": min(1.0, best["p_value"] * len(tested))}


def is_found(row: Row | None) -> bool:
    return row is not None and row["p_value"] <= LEVEL


def by_scores(scores: Scores) -> str:
    """Choose between lag and error without fitting either.

    Under error the neighbours' features tell nothing, and under lag they count about as much as the neighbours'
    residuals. Each part of the score over its variance is a first estimate of ρ, so lag is named where the features'
    is significant and nearer to the residuals' than to zero. Unlike a comparison of the robust tests, this holds where
    the features are weak and the dependence is strong.
    """
    if not scores.shift > 0 or scores.features**2 < 4 * scores.shift:
        return "error"
    from_residuals = max(-1.0, min(1.0, scores.error / scores.trace)) if scores.trace else 0.0
    return (
        "lag" if abs(scores.features / scores.shift - from_residuals) < abs(scores.features / scores.shift) else "error"
    )


def sentence(name: str, target: Row | None, residual: Row | None, size: Row, model: str) -> str:
    """Word the findings for the target, its residual and the effective sample size. The model's name comes last."""
    if target is None:
        parts = [f"The dependence of {name} along the links cannot be measured"]
    elif not is_found(target):
        parts = [f"{name} shows no clear dependence along the links ({_figure(target)})"]
    else:
        parts = [f"{name} shows {_strength(target)} dependence along the links ({_figure(target)})"]
        if size["value"] is not None and size["value"] + size["std_error"] < size["expected"]:
            worth = float(f"{size['value']:.2g}")
            count = f"{worth:,.0f} independent ones" if worth >= 1.5 else "one independent label"
            parts[0] += f", and for its mean the {size['expected']:,.0f} labels are worth about {count}"
    if residual is not None and is_found(residual):
        parts.append(
            f"What a linear fit on the features leaves shows {_strength(residual)} dependence ({_figure(residual)})"
        )
    elif residual is not None and is_found(target):
        parts.append(f"What a linear fit on the features leaves shows none that is clear ({_figure(residual)})")
    return ". ".join([*parts, _REASONS[model], f"Suggested model: {model}."])


def over_time(test: Row, model: str, has_links: bool) -> str:
    """Word a serial test that found something, where the links add nothing."""
    figure = f"{_SERIAL[test['statistic']]} {test['value']:.2f}"
    parts = [*[_REASONS["linear"]] * has_links, f"{_OVER_TIME[model]} ({figure})"]
    return ". ".join([*parts, f"Suggested model: {model}."])


def _strength(row: Row) -> str:
    word = next(word for word, least in _STRENGTHS.items() if abs(row["value"]) >= least)
    return word if row["value"] > row["expected"] else f"{word} negative"


def _figure(row: Row) -> str:
    return f"Moran's I {row['value']:.2f}" + (f" at {row['hop']} hops" if row["hop"] > 1 else "")
