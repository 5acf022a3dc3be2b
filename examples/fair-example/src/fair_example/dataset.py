from typing import ClassVar

import numpy as np
from pydantic import Field

from fair_core import BaseOptions, Dataset


class Options(BaseOptions):
    rows: int = Field(4000, ge=100, le=1_000_000, description="How many applicants to invent.")


class Hiring(Dataset):
    """Invented applicants. Graduates are hired more often, and referrals give them away."""

    options: Options
    defaults: ClassVar = {"data": {"label": "hired", "protected": ["background"]}}

    def load(self) -> dict[str, np.ndarray]:
        rng, rows = np.random.default_rng(0), self.options.rows
        graduate = rng.random(rows) < 0.5
        hired = rng.random(rows) < np.where(graduate, 0.75, 0.25)
        return {
            "test_score": rng.normal(50 + 15 * hired, 10),
            "referrals": rng.poisson(1 + 5 * graduate),
            "background": np.where(graduate, "graduate", "self-taught"),
            "hired": np.where(hired, "yes", "no"),
        }
