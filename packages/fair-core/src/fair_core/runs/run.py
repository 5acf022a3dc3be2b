"""A finished run, in memory or from its folder. Only prediction needs torch."""

from __future__ import annotations

import html
import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy

from fair_core.messages import collect_notes, note, notebook_html, progress
from fair_core.metrics import Counts, MetricSettings, group_rates
from fair_core.plugins import Plugin
from fair_core.runs.folder import Folder, write_folder
from fair_core.runs.history import History, SplitName
from fair_core.tables import Categories, Source, Table, TableWriter, intersect, read_chunks

if TYPE_CHECKING:
    from fair_core.runs.model import Model

_CHUNK_CELLS = 2**25  # Of vectors that prediction holds at once.


class Run:
    """`dev` and `test` are the selected model's metrics, with NaN for an undefined one."""

    def __init__(
        self,
        record: dict[str, Any],
        history: History,
        test_scores: Callable[[], pd.DataFrame],
        model: Callable[[], Model],
    ) -> None:
        self.record, self.history, self._test_scores, self._model = record, history, test_scores, model
        self.folder: Path | None = None
        self.config: dict[str, Any] = record["config"]  # With every default filled in, as in config.yaml.
        self.classes: list[str] = record["classes"]
        self.positive: str | None = record["positive"]
        self.protected: list[str] = record["protected"]
        self.notes: list[str] = record["notes"]
        self.dev, self.test = self._metrics("dev"), self._metrics("test")

    @property
    def title(self) -> str:
        return "+".join(self.config["methods"]) or "standard"

    @property
    def selected(self) -> dict[str, str]:
        """What dev chose in each stage, such as {"train": "epoch 7", "inlp": "round 3"}."""
        return self.history.path

    @cached_property
    def test_scores(self) -> pd.DataFrame:
        """Each test row's `row`, `label`, `prediction`, `probability:CLASS` and `group:COLUMN`."""
        return self._test_scores()

    @cached_property
    def model(self) -> Model:
        return self._model()

    @cached_property
    def test_counts(self) -> dict[str, tuple[Counts, tuple[str, ...]]]:
        """For each protected column, and for their intersection, the test counts and the groups' names."""
        scores, settings = self.test_scores, MetricSettings(**self.config["metrics"])
        labels = pd.Index(self.classes).get_indexer(pd.Index(scores["label"]))
        predictions = pd.Index(self.classes).get_indexer(pd.Index(scores["prediction"]))
        columns = {}
        for name in self.protected:
            groups = pd.Categorical(scores[f"group:{name}"])
            columns[name] = Categories(groups.codes.astype(np.int32), tuple(groups.categories))
        if len(columns) > 1:
            columns[" × ".join(columns)] = intersect(list(columns.values()))
        count = partial(
            Counts.of,
            labels,
            predictions,
            n_classes=len(self.classes),
            positive=None if self.positive is None else self.classes.index(self.positive),
            min_cell=settings.min_cell,
            gap_form=settings.gap_form,
        )
        return {name: (count(g.codes, n_groups=len(g.names)), g.names) for name, g in columns.items()}

    @property
    def groups(self) -> pd.DataFrame:
        """The test rates, with a row for each protected column, group and class."""
        frames = {
            name: group_rates(counts, self.classes, names)
            for name, (counts, names) in self.test_counts.items()
        }
        if not frames:
            return pd.DataFrame()
        return pd.concat(frames, names=["attribute"]).reset_index(0).reset_index(drop=True)

    def predict(self, data: Source) -> pd.DataFrame:
        """`prediction` and `probability:CLASS` for each row of `data`, under a DataFrame's own index.

        The predictions are numbers or booleans if the labels were, and else categories.
        """
        frame = pd.concat([pd.DataFrame(columns) for _, columns in self._predicted(data)], ignore_index=True)
        if self.model.coding.label_type != "text":
            frame["prediction"] = self.model.coding.class_values()[frame["prediction"].cat.codes]
        if isinstance(data, pd.DataFrame):
            frame.index = data.index
        return frame

    def predict_to(self, data: Source, out: str | os.PathLike) -> int:
        """Write the rows of `data` with their predictions, a chunk at a time. Returns how many there were."""
        rows = 0
        with TableWriter(out) as writer:
            for table, columns in self._predicted(data):
                writer.write(table, columns)
                rows += len(table)
        return rows

    def save(self, folder: str | os.PathLike) -> Path:
        """Write the run to `folder`, which must be new or empty."""
        arrays = {name: np.ascontiguousarray(array) for name, array in self.history.arrays.items()}
        files = {
            "history.safetensors": safetensors.numpy.save(arrays),
            "test_scores.parquet": self.test_scores.to_parquet(index=False),
            **self.model.files(),
        }
        write_folder(Path(folder), self.record | {"history": self.history.index()}, files)
        self.folder = Path(folder)
        return self.folder

    def __getstate__(self) -> dict[str, Any]:
        loaded = {"test_scores": self.test_scores, "model": self.model}
        return vars(self) | loaded | {"_test_scores": None, "_model": None}

    def __repr__(self) -> str:
        split, metrics = ("test", self.test) if self.record["rows"]["test"] else ("dev", self.dev)
        figures = ", ".join(f"{name} {metrics[name]:.3f}" for name in ("performance", "fairness", "dto"))
        return f"<Run {self.title}: {split} {figures}>"

    def _repr_html_(self) -> str:
        figures = pd.DataFrame({"dev": self.dev, "test": self.test}).T[["performance", "fairness", "dto"]]
        tables = (
            t.to_html(float_format="{:.3f}".format, na_rep="undefined", max_rows=40)
            for t in (figures, self.groups)
        )
        return notebook_html(f"<b>{html.escape(self.title)}</b>{''.join(tables)}")

    def _metrics(self, split: SplitName) -> dict[str, float]:
        values = self.history.arrays[f"{split}.metrics"][self.history.selected].tolist()
        return dict(zip(self.history.metric_names, values, strict=True))

    def _predicted(self, data: Source) -> Iterator[tuple[Table, dict[str, Any]]]:
        model, rows = self.model, 0
        tally: Counter[str] = Counter()
        with collect_notes(), progress("Predicting", None) as advance:
            for table in read_chunks(data, model.reads, min(65536, max(256, _CHUNK_CELLS // model.width))):
                yield table, model.predict(table, tally)
                rows += len(table)
                advance(len(table))
        for phrase, count in (+tally).items():
            note(f"{count:,} of {rows:,} rows ({count / rows:.1%}) {phrase}.")


def load(folder: str | os.PathLike, plugins: Iterable[Plugin] = ()) -> Run:
    """Open a run folder. Nothing in it is executed. `plugins` are the unpackaged ones that it uses."""
    stored, objects = Folder(Path(folder)), tuple(plugins)

    def test_scores() -> pd.DataFrame:
        with stored.reading("test_scores.parquet"):
            return pd.read_parquet(io.BytesIO(stored.read("test_scores.parquet")))

    def model() -> Model:
        from fair_core.runs.model import Model

        return Model.read(stored, objects)

    with stored.reading("history.safetensors"):
        arrays = safetensors.numpy.load(stored.read("history.safetensors"))
        run = Run(stored.record, History(**stored.record["history"], arrays=arrays), test_scores, model)
    run.folder = stored.path
    return run
