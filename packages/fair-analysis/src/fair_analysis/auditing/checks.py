"""The tests of `--fail-if`, such as `tpr_difference>0.1`."""

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from fair_analysis.auditing.impact import ROUNDING
from fair_analysis.auditing.intervals import Estimate
from fair_core import FairError, suggest
from fair_core.metrics import RATES, REPORTED

_WITH_INTERVALS = (
    *(f"{rate}_{form}" for form in ("difference", "gap") for rate in RATES),
    *("impact_ratio", "accuracy", "worst_group", "max_violation"),
)
_FIGURES = tuple(dict.fromkeys((*_WITH_INTERVALS, *REPORTED, "performance", "fairness", "dto")))
_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_TEST = re.compile(
    r"(\w+?)(?:_(low|high))? ?([<>]=?) ?((?:\d+(?:\.\d*)?|\.\d+)(?:e-?\d{1,3})?) ?(%?)", re.ASCII
)
_LONGEST = 200


@dataclass(frozen=True)
class Check:
    text: str
    figure: str
    part: str  # "value", or an end of the interval.
    operator: str
    limit: float

    @classmethod
    def parse(cls, given: str) -> Self:
        text = " ".join(str(given).split()).lower()
        found = len(text) <= _LONGEST and _TEST.fullmatch(text)
        if not found:
            raise FairError(
                f"Cannot read --fail-if {text[:_LONGEST]!r}. Give a figure, one of > >= < <=, and a number, "
                "all in quotes so that the shell leaves them alone: 'tpr_difference>0.1'."
            )
        figure, end, sign, number, in_percent = found.groups()
        # A rate and its complement differ between groups by the same amount.
        figure = figure.replace("fnr_", "tpr_").replace("tnr_", "fpr_")
        known = _WITH_INTERVALS if end else _FIGURES
        if figure not in known:
            what = "Figures with an interval" if end else "Figures"
            raise FairError(f"--fail-if cannot test {figure!r}. {suggest(figure, known, what)}")
        limit = float(number) / (100 if in_percent else 1)
        if limit > (math.sqrt(2) if figure == "dto" else 1):
            raise FairError(
                f"--fail-if {text!r}: {figure} never reaches {limit:g}. Give a fraction, such as 0.1 or 10%."
            )
        return cls(text, figure, end or "value", sign, limit)

    def failure(self, attribute: str, metrics: Mapping[str, Estimate]) -> str | None:
        """Why the test fails for this attribute, or None. An undefined figure fails."""
        value = float(getattr(metrics[self.figure], self.part))
        if math.isnan(value):
            return f"{self.text}: by {attribute}, the figure is undefined."
        rounded = self.limit if abs(value - self.limit) < ROUNDING else value
        failed = _OPERATORS[self.operator](rounded, self.limit)
        return f"{self.text}: by {attribute}, the figure is {value:.6g}." if failed else None
