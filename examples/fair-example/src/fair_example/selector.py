import math
from collections.abc import Mapping, Sequence

from pydantic import Field

from fair_core import BaseOptions, Selector, hookimpl


class Options(BaseOptions):
    weight: float = Field(1, ge=0, description="The points of performance that a point of fairness is worth.")


class Weighted(Selector):
    """The best weighted sum of performance and fairness."""

    options: Options

    @hookimpl
    def select(self, candidates: Sequence[Mapping[str, float]]) -> int | None:
        sums = [each["performance"] + self.options.weight * each["fairness"] for each in candidates]
        defined = [position for position, value in enumerate(sums) if not math.isnan(value)]
        return max(defined, key=sums.__getitem__, default=None)
