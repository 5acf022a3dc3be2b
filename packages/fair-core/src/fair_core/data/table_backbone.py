"""The default backbone: a table's own columns as a vector."""

import hashlib
from collections.abc import Sequence

import numpy as np
from pydantic import Field, TypeAdapter

from fair_core.data.demo import Loans
from fair_core.data.features import Category, Feature, Number, Vector, finite_numbers, read_vectors
from fair_core.data.screening import is_identifier, sample_of
from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.nn import Compute
from fair_core.plugins import Backbone, BaseOptions, State
from fair_core.tables import Table

_CURES = {
    "is an identifier or free text": "For text use --backbone bert; for paths, resnet or audio",
    "holds dates": "Derive a number from it, such as an age in days",
    "holds neither single values nor like vectors": "For images or clips use --backbone resnet or audio",
    "is empty in every train row": "Fill it",
    "is an identifier": "",
}


class Options(BaseOptions):
    min_count: int = Field(
        5, ge=1, description="In a column of over 16 categories, those with fewer train rows are pooled."
    )
    max_categories: int = Field(256, ge=1, le=100_000, description="A column's rarer categories are pooled.")
    scale_vectors: bool | None = Field(
        None, description="Standardise vector columns. By default only those with entries far beyond 1."
    )


class TableBackbone(Backbone):
    """Scales numbers, one-hot encodes categories and passes vector columns through."""

    options: Options
    demo = Loans
    uses_precision = False
    features: list[Feature]

    def fit(self, table: Table, inputs: Sequence[str], train: np.ndarray) -> list[str]:
        sample, _ = sample_of(table, train)
        found = {name: self._feature(table, sample, name, train) for name in inputs}
        self.features = [feature for feature in found.values() if not isinstance(feature, str)]
        for name, fault in found.items():
            if isinstance(fault, str):
                if self.inputs_named or (not self.features and _CURES[fault]):
                    cure = _CURES[fault] or "Give the model other columns"
                    raise FairError(f"Column {name!r} {fault}, so it is no input for a table. {cure}.")
                note(f"Column {name!r} {fault}, so it is not an input.")
        return [feature.name for feature in self.features]

    def encode(self, table: Table, compute: Compute) -> np.ndarray:
        if len(self.features) == 1 and isinstance(self.features[0], Vector):
            return self.features[0].read(table)
        vectors = np.zeros((len(table), sum(feature.width for feature in self.features)), np.float32)
        start = 0
        for feature in self.features:
            feature.write(table, vectors[:, start : start + feature.width])
            start += feature.width
        return vectors

    def state(self) -> State:
        return State(settings={"features": [feature.model_dump(mode="json") for feature in self.features]})

    def restore(self, state: State) -> None:
        self.features = TypeAdapter(list[Feature]).validate_python(state.settings["features"])

    def fingerprint(self, table: Table, columns: Sequence[str]) -> str:
        """Of what the cells mean, so that the format of the file plays no part."""
        digest = hashlib.sha256()
        for feature in self.features:
            if feature.name in columns:
                for block in feature.content(table):
                    digest.update(block)
        return digest.hexdigest()

    def tally(self, table: Table) -> dict[str, int]:
        return {phrase: rows for feature in self.features for phrase, rows in feature.tally(table).items()}

    def _feature(self, table: Table, sample: Table, name: str, train: np.ndarray) -> Feature | str:
        """The column's feature, or why it has none."""
        kind = sample.kind(name)
        if kind == "empty":
            kind = table.take(train).kind(name)
        if kind == "array":
            feature = Vector.fit(name, read_vectors(sample, name), self.options.scale_vectors)
            if feature.means and not self.options.scale_vectors:
                note(f"The vectors in column {name!r} have large entries, so they are standardised.")
            return feature
        if kind == "number":
            numbers = finite_numbers(table, name)[train]
            if not self.inputs_named and is_identifier(name, numbers):
                return "is an identifier"
            return Number.fit(name, numbers)
        if kind == "text":
            column = table.categories(name)
            codes = column.codes[train]
            if len(np.unique(codes)) > max(20, (codes >= 0).sum() / 2):
                return "is an identifier or free text"
            if column.merged:
                note(f"Column {name!r}: merged spellings such as {listing(map(repr, column.merged[0]), 3)}.")
            return Category.fit(name, column, train, self.options.min_count, self.options.max_categories)
        faults = {"date": "holds dates", "empty": "is empty in every train row"}
        return faults.get(kind, "holds neither single values nor like vectors")
