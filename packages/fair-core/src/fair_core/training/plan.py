"""What one fit works from: the settings with their defaults filled in, and the data as tensors."""

import copy
import math
import zlib
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from fair_core.config.resolved import Config
from fair_core.config.schema import TrainSettings
from fair_core.data.coding import Coding
from fair_core.data.prepare import Prepared
from fair_core.data.splits import draw_folds
from fair_core.messages import note
from fair_core.metrics import LOPSIDED, MetricSettings
from fair_core.nn import Compute, empty
from fair_core.plugins import Head
from fair_core.training.arguments import Task
from fair_core.training.missing_groups import infer_groups

# The vectors on a device and in a type, so that a sweep's trials move and cast them once.
_COPIES: WeakKeyDictionary[Prepared, dict[tuple[torch.device, torch.dtype], Tensor]] = WeakKeyDictionary()


def stream(seed: int, name: str, *more: int) -> np.random.Generator:
    """Random numbers that depend on these keys alone: no draw moves another's, and epochs can resume."""
    return np.random.default_rng([seed, zlib.crc32(name.encode()), *more])


def make_task(
    labels: np.ndarray, groups: np.ndarray, coding: Coding, metrics: MetricSettings, head: Head, width: int
) -> Task:
    return Task(
        labels,
        groups,
        coding.n_classes,
        max(coding.n_groups, 1),
        fairness=metrics.fairness,
        positive=coding.positive,
        performance=metrics.performance or "accuracy",
        min_cell=metrics.min_cell,
        width=width,
        redraws="gradients" in head.offers,
    )


class Plan:
    """`train` are the rows to learn from and `dev` those to select by. Cross-fitting makes them the same."""

    def __init__(self, prepared: Prepared, config: Config) -> None:
        if config.preparation() != prepared.settings:
            raise ValueError("The data was prepared for another config. Call prepare() with this one.")
        self.prepared, self.coding = prepared, prepared.coding
        self.labels = np.where(prepared.labels < self.coding.n_classes, prepared.labels, -1)
        self.groups = np.where(prepared.groups < self.coding.n_groups, prepared.groups, -1)
        self.train, self.dev, self.test = prepared.train, prepared.dev, prepared.test
        if config.train.folds:
            self.train = self.dev = np.union1d(self.train, self.dev[self.labels[self.dev] >= 0])
        self.compute = self._compute(config.train)
        performance = config.metrics.performance or self._performance()
        self.config = replace(
            config,
            backbone=prepared.backbone,
            head=copy.copy(config.head),
            train=self._filled(config.train),
            metrics=config.metrics.model_copy(update={"performance": performance}),
        )
        self.with_group = any(method.predicts_with_group() for method in config.methods)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.require(values, requirements="W")).to(self.compute.device)

    @cached_property
    def vectors(self) -> Tensor:
        return self._resident(torch.float32)

    @cached_property
    def fast_vectors(self) -> Tensor:
        return self._resident(self.compute.dtype)

    def visible_groups(self, rows: np.ndarray) -> Tensor:
        """The groups that the model may see when it predicts."""
        return self.tensor(self.groups[rows] if self.with_group else np.full(len(rows), -1))

    def task(self, rows: np.ndarray, width: int) -> Task:
        labels, groups = self.labels[rows], self.groups[rows]
        if self.config.train.infer_groups:
            groups = infer_groups(self.vectors, rows, labels, groups, self.coding)
        return make_task(labels, groups, self.coding, self.config.metrics, self.config.head, width)

    def folds(self, rows: np.ndarray, k: int) -> np.ndarray:
        units = None if self.prepared.units is None else self.prepared.units[rows]
        return draw_folds(self.labels[rows], self.groups[rows], units, k, stream(self.config.seed, "folds"))

    def _resident(self, dtype: torch.dtype) -> Tensor:
        copies, key = _COPIES.setdefault(self.prepared, {}), (self.compute.device, dtype)
        assert self.prepared.vectors is not None
        if key not in copies and dtype == torch.float32:
            copies[key] = self.tensor(self.prepared.vectors)
        elif key not in copies:
            copies[key] = empty(self.vectors, dtype).copy_(self.vectors)
        return copies[key]

    def _performance(self) -> str:
        shares = np.bincount(self.labels[self.prepared.train]) / len(self.prepared.train)
        if shares.max() <= LOPSIDED:
            return "accuracy"
        rule = (
            ""
            if self.coding.score
            else ", and unless --threshold is given each class's probability is divided by its share"
        )
        note(
            f"{shares.max():.0%} of the train rows are {self.coding.classes[shares.argmax()]!r}, so "
            f"performance is balanced accuracy{rule}."
        )
        return "balanced_accuracy"

    def _batch_size(self, given: TrainSettings) -> int:
        return given.batch_size or min(max(2 ** round(math.log2(len(self.train) / 30)), 32), 1024)

    def _compute(self, given: TrainSettings) -> Compute:
        """In a small batch, casting the weights to bf16 costs more than the products gain."""
        free = given.precision == "auto" and not self.prepared.backbone.uses_precision
        precision = "fp32" if free and self._batch_size(given) < 128 else self.prepared.compute.precision
        return Compute.resolve(given.device, precision)

    def _filled(self, given: TrainSettings) -> TrainSettings:
        rows = len(self.train)
        defaults = {"epochs": 4, "patience": 2, "batch_size": 16, "accumulate": 2, "learning_rate": 1e-3}
        if self.prepared.vectors is not None:
            size = self._batch_size(given)
            defaults = {
                "epochs": 100,
                "patience": 5 if rows >= 10_000 else 10,
                "batch_size": size,
                "accumulate": 1,
                # Adam's steps stay equally noisy if its rate follows the root of the batch size.
                "learning_rate": float(f"{3e-3 * math.sqrt(min(size, 1024) / 1024):.2g}"),
            }
        used = {name: value for name, value in defaults.items() if getattr(given, name) is None}
        where = {"precision": self.compute.precision, "device": str(self.compute.device)}
        return given.model_copy(update=used | where | {"threads": torch.get_num_threads()})
