"""COMPAS (Angwin et al., 2016): ProPublica's records from Broward County, Florida."""

from typing import ClassVar

import pandas as pd

from fair_analysis.datasets.download import Downloaded

# The published file also has names, dates of birth and case numbers, which are never read.
_COLUMNS = [
    *("sex", "age", "age_cat", "race", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count"),
    *("c_charge_degree", "decile_score", "score_text", "two_year_recid"),
]


class Compas(Downloaded):
    """7,214 defendants: whether they were charged again within two years, by race."""

    paper = "Angwin et al. (2016), Machine Bias, ProPublica"
    # The two that are ignored are COMPAS's own output.
    defaults: ClassVar = {
        "data": {"label": "two_year_recid", "protected": ["race"], "ignore": ["decile_score", "score_text"]}
    }
    folder = "compas"
    address = "https://raw.githubusercontent.com/propublica/compas-analysis/master"
    checksums: ClassVar = {
        "compas-scores-two-years.csv": "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d"
    }

    def load(self) -> pd.DataFrame:
        return pd.read_csv(self.fetch()[0], usecols=_COLUMNS)[_COLUMNS]
