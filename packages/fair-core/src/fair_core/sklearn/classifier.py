"""A run as a scikit-learn classifier."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from fair_core.config.resolved import Config
from fair_core.config.schema import as_list
from fair_core.config.settings import gather_settings
from fair_core.data.prepare import Prepared, prepare
from fair_core.errors import FairError, listing
from fair_core.messages import collect_notes
from fair_core.plugins import Backbone, Head, Method, Metric, Selector
from fair_core.runs.run import Run
from fair_core.sklearn.groups import Columns, RequestsProtected, protected_columns, refuse_unpaired
from fair_core.training.fit import fit


class FairClassifier(RequestsProtected, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that is trained with any debiasing methods. The parameters are those of `fair_core.run`.

    Each row's group is passed to `fit` as `protected=`, or the parameter `protected` names columns of a
    DataFrame, which are then no inputs. A fifth of the rows are the dev split, and none are kept for a test.
    A search may reach any key of `set` with `__` for the dot, as in `adv__strength`.

    After `fit`, `run_` is the run: it has the dev figures, the history and `save`.
    """

    __metadata_request__fit: ClassVar = {"unit": True}

    def __init__(
        self,
        methods: str | Method | Sequence[str | Method] | None = None,
        *,
        protected: Columns | None = None,
        backbone: str | Backbone | None = None,
        head: str | Head | None = None,
        performance: str | Metric | None = None,
        fairness: str | Metric | None = None,
        selector: str | Selector | None = None,
        threshold: float | str | None = None,
        positive: object = None,
        cut: Mapping[str, Sequence[float]] | None = None,
        set: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.methods = methods
        self.protected = protected
        self.backbone = backbone
        self.head = head
        self.performance = performance
        self.fairness = fairness
        self.selector = selector
        self.threshold = threshold
        self.positive = positive
        self.cut = cut
        self.set = set
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        dotted = {name.replace("__", "."): params.pop(name) for name in list(params) if "__" in name}
        super().set_params(**params)
        if dotted:
            self.set = {**(self.set or {}), **dotted}
        return self

    def fit(self, X: Any, y: Any, *, protected: Any = None, unit: Any = None) -> Self:
        """Train on four fifths of the rows, and select the epoch and the candidates on the rest.

        Rows that share a value of `unit`, such as a patient, stay on one side of that split.
        """
        inputs = self._inputs(X, reset=True)
        labels = column_or_1d(y, warn=True)
        check_array(labels, ensure_2d=False, dtype=None, input_name="y", estimator=self)
        check_classification_targets(labels)
        check_consistent_length(next(iter(inputs.values())), labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise FairError("y holds only one class. Give rows of two classes or more.")
        groups = protected_columns(protected, X, y, self.protected)
        # A group that is an input too keeps its own column, as the input may have been scaled or encoded.
        names = {name: _unused(name, inputs) for name in groups}
        columns = inputs | {names[name]: column for name, column in groups.items()}
        roles: dict[str, Any] = {"label": _unused("class", columns), "inputs": list(inputs)}
        columns[roles["label"]] = labels
        if unit is not None:
            refuse_unpaired(X, y, unit)
            roles["unit"] = _unused("unit", columns)
            columns[roles["unit"]] = column_or_1d(unit, input_name="unit")
        config = self._config(columns, roles, names)
        if config.methods and not groups:
            warnings.warn(
                f"No groups were given, so {config.title} has none to compare and the model's fairness is "
                "unknown. Pass them as in fit(X, y, protected=...).",
                stacklevel=2,
            )
        with collect_notes():
            try:
                prepared = prepare(config, test=False)
            except FairError as error:
                raise FairError(_reworded(str(error), names)) from None
            places = _places(prepared, classes, codes)
            self.run_: Run = fit(prepared, config)
        self.classes_, self._places, self._groups = classes, places, names
        return self

    def predict(self, X: Any, *, protected: Any = None) -> np.ndarray:
        """Each row's class, by the run's decision rule. Only a method such as `gate` reads `protected`."""
        predictions = self._predicted(X, protected)["prediction"]
        codes = pd.Index(self.run_.model.coding.class_values()).get_indexer(pd.Index(predictions))
        return self.classes_[self._places[codes]]

    def predict_proba(self, X: Any, *, protected: Any = None) -> np.ndarray:
        """The probabilities of `classes_`, in float32 as the model computes them."""
        known = self._predicted(X, protected).drop(columns="prediction").to_numpy()
        shares = np.zeros((len(known), len(self.classes_)), np.float32)
        shares[:, self._places[: known.shape[1]]] = known
        return shares

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "run_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _config(self, columns: dict[str, Any], roles: dict[str, Any], groups: dict[str, str]) -> Config:
        arguments = self.get_params(deep=False)
        seed = arguments.pop("random_state")
        if self._columns is None and self._reads_table():  # An array is scaled as a frame's numbers are.
            arguments["config"] = {"backbone.scale_vectors": True}
        arguments |= {
            "data": columns,
            **roles,
            "protected": list(groups.values()),
            "cut": {groups.get(name, name): edges for name, edges in (self.cut or {}).items()},
            "seed": int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)),
        }
        return Config.resolve(gather_settings(**arguments))

    def _reads_table(self) -> bool:
        return self.backbone in (None, "table")

    def _inputs(self, X: Any, reset: bool) -> dict[str, Any]:
        """The model's columns. A DataFrame keeps its own, and an array is one column of vectors."""
        if reset:
            self._columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        if self._columns is not None:
            if not isinstance(X, pd.DataFrame):
                X = check_array(X, dtype=None, ensure_all_finite=False)
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = pd.DataFrame(X).set_axis(self._columns, axis=1).infer_objects()
            named = [] if self.protected is None else as_list(self.protected)
            inputs = {str(name): column for name, column in frame.items() if name not in named}
            if not inputs:
                raise FairError(
                    "X has no column beside the protected ones. Give the model something to read."
                )
            return inputs
        if not self._reads_table():  # Texts, paths or arrays of any shape, which the backbone checks.
            return {"x": X}
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float32)
        return {"x": X if isinstance(X, np.ndarray) else X.toarray()}

    def _predicted(self, X: Any, protected: Any) -> pd.DataFrame:
        check_is_fitted(self)
        columns = self._inputs(X, reset=False)
        if self._groups and self.run_.model.with_group:
            groups = protected_columns(protected, X, named=self.protected)
            if len(groups) != len(self._groups):
                raise FairError(
                    f"{self.run_.title} predicts with each row's group ({listing(self._groups)}). Pass it "
                    "as in predict(X, protected=...). In a search, score with dto_scorer or fairness_scorer."
                )
            order = self._groups if groups.keys() == self._groups.keys() else groups
            columns |= {name: groups[key] for name, key in zip(self._groups.values(), order, strict=True)}
        return self.run_.predict(columns)


def _unused(name: str, taken: Iterable[str]) -> str:
    folded = {each.strip().casefold() for each in taken}
    while name.strip().casefold() in folded:
        name = f"_{name}"
    return name


def _reworded(message: str, names: Mapping[str, str]) -> str:
    """`message` with the user's own names of the protected columns, and a cut as the constructor takes it."""
    message = re.sub(r"--cut (.+?)=([-+\d.,e]*\d)", lambda cut: f"cut={{{cut[1]!r}: [{cut[2]}]}}", message)
    for theirs, ours in names.items():
        message = message.replace(repr(ours), repr(theirs))
    return message


def _places(prepared: Prepared, classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each of the run's classes, its position in `classes`."""
    places = np.zeros(len(prepared.coding.classes), np.intp)
    places[prepared.labels] = codes[prepared.positions]
    if lost := [repr(name) for name in np.delete(classes, places).tolist()]:
        raise FairError(
            f"The class {listing(lost, 5)} of y reads as a missing value or as another spelling of a class. "
            "Rename it, or encode y with LabelEncoder."
        )
    return places
