"""Figures as text."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeAlias

Format: TypeAlias = Callable[[float | None], str]

MISSING = "–"


def number(value: float | None) -> str:
    """Three significant digits, or all those before the point."""
    if value is None:
        return MISSING
    return f"{value:z,.0f}" if value == 0 or 99.95 <= abs(value) < 1e12 else f"{value:#.3g}"


def percent(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:z.1%}" if abs(value) < 10 else f"{number(value * 100)}%"


def p_value(value: float | None) -> str:
    return MISSING if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


def span(lower: float | None, upper: float | None, form: Format = number) -> str:
    return MISSING if lower is None or upper is None else f"{form(lower)} to {form(upper)}"


def level(share: float) -> str:
    return f"{share * 100:g}%"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
