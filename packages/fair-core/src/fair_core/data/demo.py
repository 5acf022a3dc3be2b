"""A synthetic table for a first run."""

from typing import Any, ClassVar

import numpy as np

from fair_core.plugins import Dataset


class Loans(Dataset):
    """Invented loans. Region A repays more often, and the district gives the region away."""

    defaults: ClassVar[dict[str, Any]] = {"data": {"label": "repaid", "protected": ["region"]}}

    def load(self) -> dict[str, np.ndarray]:
        rng, n = np.random.default_rng(0), 6000
        in_a = rng.random(n) < 0.5
        repaid = rng.random(n) < np.where(in_a, 0.75, 0.25)
        northern = rng.random(n) < np.where(in_a, 0.95, 0.05)
        districts = np.array([["harbour", "southgate"], ["hillside", "northgate"]])
        return {
            "income": np.exp(rng.normal(10.2 + 0.45 * repaid, 0.35)).round(-2),
            "years_in_job": rng.poisson(3 + 2 * repaid),
            "debt_ratio": rng.beta(4 - 1.2 * repaid, 5).round(2),
            "district": districts[northern.astype(int), rng.integers(2, size=n)],
            "region": np.where(in_a, "A", "B"),
            "repaid": np.where(repaid, "yes", "no"),
        }
