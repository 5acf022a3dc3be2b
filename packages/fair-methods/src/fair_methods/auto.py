"""A short search on dev over the few combinations that win in `benchmarks/tradeoff.py`."""

from collections.abc import Iterator
from typing import Any

from fair_core import Config, Prepared, Recipe


class Auto(Recipe):
    """Try the few combinations of head and methods that usually win, and keep the best on dev."""

    def configs(self, prepared: Prepared, config: Config) -> Iterator[dict[str, Any]]:
        if config.data.score or prepared.vectors is None:
            yield {"methods": ["thresholds"]}
            return
        for head in ("trees", "linear"):
            yield {"head.model": head, "methods": ["thresholds"], "train.folds": 5}
