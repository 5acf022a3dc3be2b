"""The base of the text, image and audio backbones."""

import copy
import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from fair_core.encoding.batches import ahead, by_size, moved
from fair_core.encoding.cache import Row, VectorCache
from fair_core.encoding.checkpoint import Checkpoint
from fair_core.encoding.inputs import (
    Seen,
    Unreadable,
    digest,
    pick_column,
    refuse_infinite,
    refuse_unreadable,
    rows_by_digest,
)
from fair_core.encoding.options import PretrainedOptions
from fair_core.encoding.pooled import Pooled
from fair_core.errors import FairError
from fair_core.messages import note, progress
from fair_core.nn import Compute
from fair_core.plugins import Backbone, State, Tuning
from fair_core.registry import source_hash
from fair_core.tables import Table

_POSITIONS = {"cpu": 2048, "cuda": 32768}  # In a batch. On a CPU, larger ones fall out of the caches.
_NOT_IN_KEY = {"model", "revision", "finetune", "learning_rate", "top_layers"}


class PretrainedBackbone(Backbone):
    """A subclass says how to read one modality, in the first five methods. Caching and tuning follow.

    It imports transformers inside them, so that a run whose vectors are cached does not wait for that.
    """

    options: PretrainedOptions
    reads: ClassVar[str]  # In messages: "texts".
    padding: ClassVar[float] = 0.0  # The share of a row that `collate` may pad, while fine-tuning.
    threads: ClassVar[int] = min(8, os.cpu_count() or 1)  # That may call `inspect` or `collate` at once.

    column: str
    _weights: Mapping[str, Tensor] = {}  # Fine-tuned ones, which replace the checkpoint's.
    _tuned_on: Mapping[bytes, Seen] = {}  # Inputs that `tuning` has checked and reported on.
    _loaded: tuple[Compute, Pooled] | None = None

    def suits(self, sample: Table, name: str) -> bool:
        """Whether a column looks like this backbone's input."""
        raise NotImplementedError

    def cells(self, table: Table) -> Sequence[Any]:
        """Each row's text, `Path`, bytes or array in `self.column`, not yet decoded."""
        raise NotImplementedError

    def inspect(self, cell: Any) -> Seen:
        """Check a cell, or raise `Unreadable`."""
        raise NotImplementedError

    def collate(self, cells: Sequence[Any]) -> dict[str, Any]:
        """The encoder's keyword arguments for cells of one size, with `keep` if some positions are filler."""
        raise NotImplementedError

    def load_encoder(self) -> nn.Module:
        raise NotImplementedError

    def prepare(self) -> None:
        """Load what `inspect` and `collate` share, before several threads call them."""

    def resolved(self) -> dict[str, Any]:
        """The options whose defaults depend on `checkpoint`."""
        return {}

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.find(self.options.model, self.options.revision)

    def fit(self, table: Table, inputs: Sequence[str], train: np.ndarray) -> list[str]:
        self.column = pick_column(table, inputs, self.suits, self.reads)
        pinned = {"model": self.checkpoint.model, "revision": self.checkpoint.revision}
        self.options = self.options.model_copy(update=pinned | self.resolved())
        if self.checkpoint.has_classifier():
            note(f"{self.options.model} has a classifier head. Only its encoder is used.")
        return [self.column]

    def encode(self, table: Table, compute: Compute) -> np.ndarray:
        cells = self.cells(table)
        rows_of = rows_by_digest(cells)
        vectors = np.empty((len(table), 0), np.float32)
        remarks: Counter[str] = Counter()
        for key, stored, remark in self._encoded(table, cells, rows_of, compute):
            vector = np.frombuffer(stored, np.float32)
            if not vectors.size:
                vectors = np.empty((len(table), len(vector)), np.float32)
            vectors[rows_of[key]] = vector
            remarks[remark] += len(rows_of[key])
        if not rows_of.keys() <= self._tuned_on.keys():
            self._report(remarks, len(table))
        return vectors

    def state(self) -> State:
        weights = dict(self._weights)
        if self._loaded:
            for name, parameter in self._loaded[1].named_parameters():
                if parameter.requires_grad:
                    weights[name] = parameter.detach().cpu().clone(memory_format=torch.contiguous_format)
        return State(weights, {"column": self.column})

    def restore(self, state: State) -> None:
        self.column, self._weights, self._loaded = state.settings["column"], state.tensors, None

    def fingerprint(self, table: Table, columns: Sequence[str]) -> str:
        """By the files' content, so that it changes when one is replaced under its old name."""
        return hashlib.sha256(b"".join(map(digest, self.cells(table)))).hexdigest()

    def is_tuned(self) -> bool:
        return self.options.finetune

    def tuning(self, table: Table, compute: Compute) -> Tuning:
        tuned, cells = copy.copy(self), self.cells(table)
        rows_of = rows_by_digest(cells)
        tuned._tuned_on = dict(zip(rows_of, tuned._survey(table, cells, list(rows_of.values())), strict=True))
        sizes, remarks = np.empty(len(table), int), Counter[str]()
        for key, (size, remark) in tuned._tuned_on.items():
            sizes[rows_of[key]] = size
            remarks[remark] += len(rows_of[key])
        self._report(remarks, len(table))
        module = tuned._module(compute)
        with torch.no_grad():
            width = tuned._forward(tuned.collate([cells[0]]), compute).shape[1]
        vectors = partial(tuned._with_gradients, cells, sizes, compute)
        return Tuning(tuned, module, width, self.options.learning_rate, vectors)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as the one sent to a sweep's worker, loads the model for itself."""
        weights = self.state().tensors if self._loaded else self._weights
        return self.__dict__ | {"_loaded": None, "_tuned_on": {}, "_weights": weights}

    def _encoded(
        self, table: Table, cells: Sequence[Any], rows_of: dict[bytes, list[int]], compute: Compute
    ) -> Iterator[Row]:
        """Each distinct input's vector, from the cache or else from the model."""
        missing = dict(rows_of)
        if self.is_tuned():
            for batch in self._computed(table, cells, missing, compute):
                yield from batch
            return
        cls: type = type(self)
        settings = {
            "weights": self.checkpoint.identity,
            "backbone": self.name,
            "code": source_hash(cls)[:12],  # A subclass may feed the same model in another way.
            "precision": compute.precision,
        }
        cache = VectorCache(self.options.model, settings | self.options.model_dump(exclude=_NOT_IN_KEY))

        def take(rows: Iterable[Row]) -> Iterator[Row]:
            return (row for row in rows if missing.pop(row[0], None))

        yield from take(cache.read(list(missing)))
        if missing:
            with cache.turn(rows_of):
                yield from take(cache.read(list(missing)))
                for batch in self._computed(table, cells, missing, compute):
                    cache.write(batch)
                    yield from take(cache.read([key for key, _, _ in batch]))  # Another run may have won.
                    yield from take(batch)

    def _computed(
        self, table: Table, cells: Sequence[Any], rows_of: dict[bytes, list[int]], compute: Compute
    ) -> Iterator[list[Row]]:
        """Rows share a batch only with rows of the very same size, so there is no padding to depend on."""
        if not rows_of:
            return
        keys = sorted(rows_of)  # The same rows in another order make the same batches, and round alike.
        rows = [rows_of[key] for key in keys]
        known = rows_of.keys() <= self._tuned_on.keys()
        seen = [self._tuned_on[key] for key in keys] if known else self._survey(table, cells, rows)
        batches = by_size(np.array([size for size, _ in seen]), _POSITIONS.get(compute.device.type, 2048))
        collated = ahead(
            lambda batch: self.collate([cells[rows[n][0]] for n in batch]), batches, self.threads
        )
        with progress(f"Encoding {self.reads}", len(keys)) as advance:
            for batch, inputs in zip(batches, collated, strict=True):
                with torch.no_grad():
                    vectors = self._forward(inputs, compute).cpu().numpy()
                places = [rows[n][0] for n in batch]
                refuse_infinite(vectors, table, places, self.options.model, self.is_tuned())
                yield [(keys[n], v.tobytes(), seen[n].remark) for n, v in zip(batch, vectors, strict=True)]
                advance(len(batch))

    def _survey(self, table: Table, cells: Sequence[Any], rows: Sequence[list[int]]) -> list[Seen]:
        """Inspect the first of each list of equal rows, so that all faults show before the slow work."""
        self.prepare()
        seen: list[Seen] = []
        faults: dict[int, str] = {}

        def look(some: Sequence[list[int]]) -> list[Seen]:
            found = []
            for equal in some:
                for row in equal:  # Unreadable cells may hash alike, and each has its own fault.
                    try:
                        found.append(self.inspect(cells[row]))
                        break
                    except Unreadable as fault:
                        faults[row] = str(fault)
            return found

        with progress(f"Checking {self.reads}", len(rows)) as advance:
            for found in ahead(look, (rows[n : n + 64] for n in range(0, len(rows), 64)), self.threads):
                seen += found
                advance(len(found))
        refuse_unreadable(table, self.column, faults)
        return seen

    def _with_gradients(
        self, cells: Sequence[Any], sizes: np.ndarray, compute: Compute, batches: Sequence[np.ndarray]
    ) -> Iterator[Tensor]:
        def collate(rows: np.ndarray) -> tuple[np.ndarray, list[dict[str, Any]]]:
            parts = by_size(sizes[rows], int(sizes[rows].sum()) * 2, self.padding)
            return np.concatenate(parts), [self.collate([cells[row] for row in rows[part]]) for part in parts]

        for order, parts in ahead(collate, batches, self.threads):
            vectors = torch.cat([self._forward(inputs, compute, training=True) for inputs in parts])
            yield vectors[np.argsort(order)]

    def _forward(self, inputs: dict[str, Any], compute: Compute, training: bool = False) -> Tensor:
        module = self._module(compute)
        if module.training != training:
            module.train(training)
        with compute.autocast():
            return module(moved(inputs, compute.device))

    def _module(self, compute: Compute) -> Pooled:
        if not self._loaded or self._loaded[0] != compute:
            weights = self.state().tensors
            module = Pooled(self.load_encoder(), self.options)
            if strangers := module.load_state_dict(weights, strict=False).unexpected_keys:
                raise FairError(
                    f"The run's weights, such as {strangers[0]}, do not fit {self.options.model} as it loads "
                    "here. Install the version of transformers that the run records."
                )
            self._loaded = compute, module.place(compute)
        return self._loaded[1]

    def _report(self, remarks: Counter[str], total: int) -> None:
        for remark, count in sorted(remarks.items()):
            if remark:
                note(f"{count:,} of {total:,} {self.reads} {remark}.")
