import pandas as pd
import pytest
import sklearn

from fair_core import load_plugin


@pytest.fixture(scope="session")
def loans():
    """X, y and the groups of the demo loans, where a plain model favours region A."""
    frame = pd.DataFrame(load_plugin("backbone", "table").demo().load()).iloc[:3000]
    return frame.drop(columns=["repaid", "region"]), frame["repaid"], frame["region"]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield
