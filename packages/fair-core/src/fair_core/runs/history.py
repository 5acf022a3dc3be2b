"""Every epoch's and candidate's counts and metrics, from which selection can be redone without training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from fair_core.config.schema import UNCHANGED
from fair_core.metrics import Counts, Scorer

SplitName = Literal["dev", "test"]
_SPLITS: tuple[SplitName, ...] = ("dev", "test")
_BLOCK = 20_000_000  # Cells that are unpacked at once.


@dataclass(frozen=True)
class Scored:
    """One model on one split. Only the cells with rows are kept, as many classes leave most empty."""

    cells: bytes  # int32 pairs: a position in the flattened table, and its count.
    metrics: dict[str, float]

    @classmethod
    def of(cls, counts: Counts, metrics: dict[str, float]) -> Self:
        cells = np.flatnonzero(counts.table)
        return cls(np.stack([cells, counts.table.ravel()[cells]], 1).astype(np.int32).tobytes(), metrics)


@dataclass(frozen=True)
class Record:
    stage: str  # "train", or a post-processing method's name.
    name: str
    dev: Scored
    test: Scored
    log: dict[str, float]  # The epoch's mean of each loss term.


@dataclass(frozen=True)
class History:
    """Entry `i` is the candidate `names[i]` of the stage `stages[i]`. The saved model is entry `selected`."""

    stages: list[str]
    names: list[str]
    selected: int
    path: dict[str, str]  # Each stage's choice, in the order of the stages.
    shape: Sequence[int]  # Of one table of counts.
    metric_names: list[str]
    loss_names: list[str]
    arrays: Mapping[str, np.ndarray]

    @classmethod
    def of(
        cls,
        records: Sequence[Record],
        selected: int,
        path: dict[str, str],
        classes: Sequence[str],
        groups: Sequence[str],
    ) -> Self:
        def matrix(rows: list[dict[str, float]], names: list[str]) -> np.ndarray:
            return np.array([[row.get(name, np.nan) for name in names] for row in rows], np.float64)

        metrics = list(records[selected].dev.metrics)
        losses = list(dict.fromkeys(name for record in records for name in record.log))
        arrays = {"losses": matrix([record.log for record in records], losses)}
        for split in _SPLITS:
            scored: list[Scored] = [getattr(record, split) for record in records]
            arrays[f"{split}.metrics"] = matrix([each.metrics for each in scored], metrics)
            cells = np.frombuffer(b"".join(each.cells for each in scored), np.int32)
            arrays[f"{split}.cells"] = cells.reshape(-1, 2)
            arrays[f"{split}.starts"] = np.cumsum([0, *(len(each.cells) // 8 for each in scored)])
        return cls(
            stages=[record.stage for record in records],
            names=[record.name for record in records],
            selected=selected,
            path=path,
            shape=Counts.shape(len(classes), len(groups)),
            metric_names=metrics,
            loss_names=losses,
            arrays=arrays,
        )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def idle(self) -> list[str]:
        """The stages that left the model as it was."""
        return [stage for stage, name in self.path.items() if name == UNCHANGED]

    def idle_remark(self) -> str:
        return f"{'+'.join(self.idle)} brought no gain on dev, and is not applied."

    def index(self) -> dict[str, Any]:
        """All but the arrays, as JSON values."""
        return {name: value for name, value in vars(self).items() if name != "arrays"}

    def metrics(self, split: SplitName) -> dict[str, np.ndarray]:
        """Each metric for every entry, under the run's settings. NaN is undefined or not computed."""
        return dict(zip(self.metric_names, self.arrays[f"{split}.metrics"].T, strict=True))

    def counts(self, split: SplitName, entries: Sequence[int] | None = None) -> np.ndarray:
        """The tables of all or some entries: (entries, groups + 1, true class, predicted class)."""
        cells, starts = self.arrays[f"{split}.cells"], self.arrays[f"{split}.starts"]
        entries = range(len(self)) if entries is None else entries
        tables = np.zeros((len(entries), int(np.prod(self.shape))), np.int64)
        for table, entry in zip(tables, entries, strict=True):
            places, counts = cells[starts[entry] : starts[entry + 1]].T
            table[places] = counts
        return tables.reshape(len(entries), *self.shape)

    def rescored(self, split: SplitName, scorer: Scorer, names: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """Every entry's performance, fairness, DTO and `names` under other settings."""
        stored = {n: v for n, v in self.metrics(split).items() if n in scorer.metrics}
        known = {name: values for name, values in stored.items() if not scorer.metrics[name].from_counts()}
        step, blocks = max(1, _BLOCK // int(np.prod(self.shape))), []
        for start in range(0, len(self), step):
            block = slice(start, start + step)
            counts = scorer.counts(self.counts(split, range(len(self))[block]))
            blocks.append(scorer.figures(counts, {n: values[block] for n, values in known.items()}, names))
        return {name: np.concatenate([figures[name] for figures in blocks]) for name in blocks[0]}

    def pin(self, entry: int) -> dict[str, str]:
        """The `select.pin` with which this run's config trains and saves that entry's model."""
        stages, stage = list(self.path), self.stages[entry]
        later = dict.fromkeys(stages[stages.index(stage) + 1 :], UNCHANGED)
        return self.path | {stage: self.names[entry]} | later

    def frame(self) -> pd.DataFrame:
        """A row for each entry, with its losses and its dev and test metrics."""
        columns: dict[str, Any] = {"stage": self.stages, "name": self.names}
        columns["selected"] = np.arange(len(self)) == self.selected
        columns |= {f"loss_{name}": self.arrays["losses"][:, i] for i, name in enumerate(self.loss_names)}
        columns |= {f"{split}_{name}": v for split in _SPLITS for name, v in self.metrics(split).items()}
        return pd.DataFrame(columns)
