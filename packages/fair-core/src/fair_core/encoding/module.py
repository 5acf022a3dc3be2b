"""A user's own `torch.nn.Module` as a backbone."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from fair_core.encoding.batches import ahead, moved
from fair_core.encoding.inputs import refuse_infinite
from fair_core.encoding.options import TuningOptions
from fair_core.errors import FairError
from fair_core.messages import progress
from fair_core.nn import Compute
from fair_core.plugins import Backbone, State, Tuning
from fair_core.tables import Table


class Options(TuningOptions):
    learning_rate: float = Field(
        3e-4, gt=0, le=1, description="The module's peak learning rate when it is fine-tuned."
    )
    batch_size: int = Field(256, ge=1, description="Rows that are encoded at once outside training.")


class ModuleBackbone(Backbone):
    """Your own torch module, which maps a batch of rows to a tensor with a row for each.

    The module gets one float32 tensor of the numbers as they are: an array column in its own shape, or
    several columns side by side. For anything else give `collate`. It is called with a batch's cells, one
    argument for each input column, and returns the module's argument, or a mapping of keyword arguments.

    Runs work on copies of the module. Its vectors are not cached, as no key would cover its code.
    """

    options: Options
    name = "module"
    columns: list[str]
    kinds: dict[str, str]  # As in training: among a few rows to predict, a text such as "42" is no number.

    def __init__(self, module: nn.Module, collate: Callable[..., Any] | None = None, **options: Any) -> None:
        if not isinstance(module, nn.Module):
            raise FairError(f"ModuleBackbone takes a torch.nn.Module, not a {type(module).__name__}.")
        super().__init__(**options)
        self.module, self.collate = module, collate

    def fit(self, table: Table, inputs: Sequence[str], train: np.ndarray) -> list[str]:
        self.columns, self.module = list(inputs), copy.deepcopy(self.module)
        self.kinds = {name: table.kind(name) for name in inputs}
        return self.columns

    def encode(self, table: Table, compute: Compute) -> np.ndarray:
        size, parts = self.options.batch_size, []
        batches = np.split(np.arange(len(table)), range(size, len(table), size))
        with progress("Encoding rows", len(table)) as advance, torch.no_grad():
            for part in self._vectors(self._reader(table), compute, batches, training=False):
                parts.append(part.cpu().numpy())
                advance(len(part))
        vectors = np.concatenate(parts)
        refuse_infinite(vectors, table, range(len(table)), "The module", self.is_tuned())
        return vectors

    def state(self) -> State:
        weights = {
            name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for name, tensor in self.module.state_dict().items()
        }
        return State(weights, {"columns": self.columns, "kinds": self.kinds})

    def restore(self, state: State) -> None:
        self.columns, self.module = state.settings["columns"], copy.deepcopy(self.module)
        self.kinds = state.settings.get("kinds", {})
        try:
            self.module.load_state_dict(state.tensors)
        except RuntimeError as error:
            raise FairError(
                f"The run's weights do not fit this module ({str(error).splitlines()[-1].strip()[:200]}). "
                "Build the module as it was built for the run."
            ) from error

    def fingerprint(self, table: Table, columns: Sequence[str]) -> str:
        """With the weights, and some vectors for the code, so that a changed module resumes no older run."""
        digest = hashlib.sha256(table.fingerprint(columns).encode())
        first = self._first_vectors(table, Compute.resolve("cpu", "fp32"))
        for tensor in (first, *self.module.state_dict().values()):
            digest.update(tensor.float().numpy().tobytes())
        return digest.hexdigest()

    def is_tuned(self) -> bool:
        return self.options.finetune

    def tuning(self, table: Table, compute: Compute) -> Tuning:
        if not any(parameter.requires_grad for parameter in self.module.parameters()):
            raise FairError(
                "No parameter of the module requires gradients. Call requires_grad_() on those to be "
                "trained, or leave out finetune."
            )
        tuned = copy.copy(self)
        tuned.module = copy.deepcopy(self.module)
        vectors = partial(tuned._vectors, tuned._reader(table), compute)
        width = tuned._first_vectors(table, compute).shape[1]
        return Tuning(tuned, tuned.module, width, self.options.learning_rate, vectors)

    def _first_vectors(self, table: Table, compute: Compute) -> Tensor:
        rows = np.arange(min(8, len(table)))
        with torch.no_grad():
            [first] = self._vectors(self._reader(table), compute, [rows], training=False)
        return first

    def _vectors(
        self,
        read: Callable[[np.ndarray], Any],
        compute: Compute,
        batches: Sequence[np.ndarray],
        training: bool = True,
    ) -> Iterator[Tensor]:
        module = self.module.to(compute.device)
        for rows, batch in zip(batches, ahead(read, batches, 1), strict=True):
            module.train(training and len(rows) > 1)  # Batch norm cannot train on one row.
            batch = moved(batch, compute.device)
            with compute.autocast():
                output = module(**batch) if isinstance(batch, Mapping) else module(batch)
            if not isinstance(output, Tensor) or output.shape[:1] != (len(rows),):
                given = (
                    f"the shape {tuple(output.shape)}" if torch.is_tensor(output) else type(output).__name__
                )
                raise FairError(
                    f"For {len(rows)} rows the module returned {given}. "
                    "Make its forward() return one tensor with a row for each."
                )
            yield output.reshape(len(rows), -1).float()

    def _reader(self, table: Table) -> Callable[[np.ndarray], Any]:
        """From row numbers to the module's input."""
        columns = {name: _cells(table, name, self.kinds.get(name)) for name in self.columns}
        if collate := self.collate:
            return lambda rows: collate(
                *(c[rows].tolist() if c.dtype == object else c[rows] for c in columns.values())
            )
        arrays = [_numbers(table, name, values) for name, values in columns.items()]
        if len(arrays) > 1:
            arrays = [np.concatenate([array.reshape(len(table), -1) for array in arrays], 1)]
        return lambda rows: torch.from_numpy(arrays[0][rows].astype(np.float32))


def _cells(table: Table, name: str, kind: str | None) -> np.ndarray:
    kind = kind or table.kind(name)
    if kind == "number":
        return table.numbers(name)
    return np.asarray(table[name]) if kind in ("array", "object") else np.array(table.texts(name), object)


def _numbers(table: Table, name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        raise FairError(
            f"Column {name!r} holds no numbers or arrays of one shape. Leave it out of the inputs, or give "
            "ModuleBackbone a collate function that turns its cells into a tensor."
        )
    if not (finite := np.isfinite(values).reshape(len(values), -1).all(1)).all():
        raise FairError(
            f"Column {name!r} has a missing or infinite value in {table.where(int(finite.argmin()))}. "
            "Fill such cells, or give ModuleBackbone a collate function that does."
        )
    return values if values.ndim > 1 else values[:, None]
