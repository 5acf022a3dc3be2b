"""How estimators and scorers are given each row's group.

The argument is called `protected`, because scikit-learn's searches hand `groups` to their splitter.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score

from fair_core.config.schema import as_list
from fair_core.errors import FairError, suggest

Columns = str | Sequence[str]


class RequestsProtected:
    """A classifier whose methods are routed `protected` by default. List it before `ClassifierMixin`."""

    __metadata_request__fit: ClassVar = {"protected": True}
    __metadata_request__predict: ClassVar = {"protected": True}
    __metadata_request__predict_proba: ClassVar = {"protected": True}
    __metadata_request__score: ClassVar = {"protected": True}

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, protected: Any = None) -> float:
        """The accuracy. To choose a model by its fairness too, use `dto_scorer`."""
        refuse_unpaired(X, y)
        predictions = self.predict(X, protected=protected)  # type: ignore[attr-defined]
        return float(accuracy_score(y, predictions, sample_weight=sample_weight))


def refuse_unpaired(*arguments: Any) -> None:
    """Raise if the pandas objects among `arguments` differ in their indexes."""
    indexes = [each.index for each in arguments if isinstance(each, pd.Series | pd.DataFrame)]
    if any(len(index) == len(indexes[0]) and not index.equals(indexes[0]) for index in indexes):
        raise FairError(
            "X, y and protected have different indexes, so their rows cannot be paired. Take them from one "
            "DataFrame, or pass .to_numpy() of each to pair them by position."
        )


def protected_columns(protected: Any, X: Any, y: Any = None, named: Columns | None = None) -> dict[str, Any]:
    """The protected columns by name: those that `protected` holds, or else the `named` columns of `X`.

    `protected` is a value a row, a 2-D array, a DataFrame or a dict. With neither there are no columns.
    """
    if named is not None:
        if protected is not None:
            raise FairError("The groups are given twice: as columns of X, and as protected=. Drop one.")
        protected = _of_frame(X, as_list(named))
    if protected is None:
        columns = {}
    elif isinstance(protected, pd.DataFrame | Mapping):
        columns = {str(name): values for name, values in protected.items()}
    elif isinstance(protected, pd.Series):
        columns = {"group" if protected.name is None else str(protected.name): protected}
    else:
        columns = _of_array(protected)
    for name, values in columns.items():
        rows = X.shape[0] if hasattr(X, "shape") else len(X)
        if len(values) != rows:
            raise FairError(f"X has {rows:,} rows, but {name!r} has {len(values):,}. Give one group a row.")
    refuse_unpaired(X, y, *columns.values())
    return columns


def _of_frame(X: Any, names: list[Any]) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        raise FairError(
            f"protected names the column {names[0]!r}, but X is no DataFrame. In a Pipeline, call "
            "set_output(transform='pandas'), or pass the groups themselves: fit(X, y, protected=...)."
        )
    for name in names:
        if name not in X:
            raise FairError(f"X has no column {name!r}. {suggest(str(name), map(str, X), 'The columns')}")
    return X[names]


def _of_array(protected: Any) -> dict[str, Any]:
    values = protected if isinstance(protected, np.ndarray) else np.array(protected, object)
    if values.ndim not in (1, 2):
        raise FairError(
            f"protected is {repr(protected)[:60]}, but it takes each row's group. To name a column of X, "
            "give protected to the constructor."
        )
    if values.ndim == 1:
        return {"group": values}
    return {f"group {number}": column for number, column in enumerate(values.T, start=1)}
