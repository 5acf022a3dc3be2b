"""Figures as a reader sees them."""

import math
from collections.abc import Callable, Sequence

from fair_analysis.auditing.impact import FOUR_FIFTHS
from fair_analysis.auditing.intervals import Estimate

UNDEFINED = "undefined"
_ANSWERS = ("true", "false", "yes", "no")


def points(value: float) -> str:
    """A fraction in hundredths. One that is not quite 0 or 1 never rounds to it."""
    text = f"{100 * value:.1f}"
    if text == "0.0" and value > 1e-12:
        return f"{100 * value:.2g}"
    if text == "100.0":
        return "100" if value > 1 - 1e-12 else ">99.9"
    return text


def percent(value: float) -> str:
    return UNDEFINED if math.isnan(value) else f"{points(value)}%"


def decimal(value: float) -> str:
    return UNDEFINED if math.isnan(value) else f"{value:.3f}"


def times(value: float) -> str:
    """An impact ratio. One that is flagged never rounds up to 0.80."""
    if not math.isfinite(value):
        return UNDEFINED if math.isnan(value) else "∞"
    return f"{min(value, 0.79) if value < FOUR_FIFTHS else value:.2f}"


def span(estimate: Estimate, show: Callable[[float], str] = points) -> str:
    return "" if math.isnan(estimate.low) else f"{show(estimate.low)}–{show(estimate.high)}"


def series(items: Sequence[str], most: int = 5) -> str:
    """`items` as a list in a sentence."""
    shown = [*items[:most], f"{len(items) - most} more"] if len(items) > most + 1 else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def subject(attribute: str, group: str) -> str:
    """A group in a sentence. A code, a bin or an answer needs its column: "sex = 1", "Female × age <40"."""
    columns, parts = attribute.split(" × "), group.split(" × ")
    if len(columns) != len(parts):
        columns, parts = [attribute], [group]
    named = []
    for column, part in zip(columns, parts, strict=True):
        if any(map(str.isalpha, part)) and part.casefold() not in _ANSWERS:
            named.append(part)
        else:
            named.append(
                f"{column} {part}" if part.startswith(("<", ">", "≤", "≥")) else f"{column} = {part}"
            )
    return " × ".join(named)


def count_rows(n: int) -> str:
    return f"{n:,} {'row' if n == 1 else 'rows'}"
