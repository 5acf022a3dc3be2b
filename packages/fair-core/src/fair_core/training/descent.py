"""The training loop. It calls the methods' hooks and names no method."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from fair_core.errors import FairError, listing
from fair_core.hookspecs import call
from fair_core.messages import progress
from fair_core.nn import seeded
from fair_core.training.adam import Adam
from fair_core.training.arguments import Sample, Step
from fair_core.training.learner import Learner, build_network
from fair_core.training.plan import Plan, stream

_WARM_UP = 0.1  # The share of the epochs over which an encoder's learning rate rises. It then falls to 0.


class _Batch(NamedTuple):
    rows: Tensor  # Positions in the task.
    table_rows: Tensor  # Positions in the prepared data.
    labels: Tensor
    groups: Tensor
    visible_groups: Tensor  # Those that the model sees.
    weights: Tensor


def _terms(method: str, answer: object) -> Mapping[str, Tensor]:
    """What a `loss` hook returned, checked."""

    def refusal(what: str) -> FairError:
        return FairError(
            f"The loss hook of {method} returned a {what}. "
            f"Return named tensors of one number each, as in {{{method!r}: penalty.mean()}}, or None."
        )

    if answer is None:
        return {}
    if not isinstance(answer, Mapping):
        raise refusal(type(answer).__name__)
    for name, term in answer.items():
        if not isinstance(term, Tensor):
            raise refusal(f"{type(term).__name__} as {name!r}")
        if term.numel() != 1:
            raise refusal(f"tensor of shape {tuple(term.shape)} as {name!r}")
    return answer


class Descent(Learner):
    def __init__(self, plan: Plan, rows: np.ndarray) -> None:
        super().__init__(plan, rows)
        config = plan.config
        self.settings = cast(Any, config.train)  # With every default filled in.
        self.network, trainables = build_network(config.head, self.methods, self.task, self.seed)
        self.modules = nn.ModuleList([self.network, *(trainable.module for trainable in trainables)])
        self.modules.to(plan.compute.device)
        self.optimisers = [
            Adam(self.network.parameters(), self.settings.learning_rate, self.settings.weight_decay),
            *(Adam(trainable.module.parameters(), trainable.learning_rate) for trainable in trainables),
        ]
        tuned = self.tuning.module.parameters() if self.tuning else ()
        self.encoder = Adam(tuned, self.tuning.learning_rate if self.tuning else 0)
        self.losses = np.full(len(rows), np.nan, np.float32)
        self.epoch = 0

    def epochs(self) -> Iterator[str]:
        while self.epoch < self.settings.epochs:
            sample = self._draw(self.epoch + 1, self.losses.copy() if self.epoch else None)
            self.epoch += 1
            order = stream(self.seed, "order", self.epoch).permutation(len(sample.rows))
            self.modules.train()
            with seeded(stream(self.seed, "dropout", self.epoch)), torch.enable_grad():
                self._visit(Sample(sample.rows[order], sample.weights[order]))
            yield f"epoch {self.epoch}"

    def state(self) -> dict[str, Any]:
        """What resuming needs. The tensors are the live ones."""
        buffers = self.tuning.module.buffers() if self.tuning else ()
        return {
            "epoch": self.epoch,
            "losses": torch.from_numpy(self.losses),
            "modules": self.modules.state_dict(),
            "encoder": [tensor.data for tensor in (*self.encoder.parameters, *buffers)],
            "moments": [t for adam in (*self.optimisers, self.encoder) for t in adam.state],
        }

    def resume(self, saved: dict[str, Any]) -> None:
        self.epoch, self.losses, live = saved["epoch"], saved["losses"].cpu().numpy(), self.state()
        self.modules.load_state_dict(saved["modules"])
        for part in ("encoder", "moments"):
            for tensor, value in zip(live[part], saved[part], strict=True):
                tensor.copy_(value)

    def _visit(self, sample: Sample) -> None:
        """One pass over `sample`. Nothing in a step waits for the device."""
        hooks, accumulate = self.hooks["loss"], self.settings.accumulate
        rngs = [stream(self.seed, f"{hook.plugin_name} loss", self.epoch) for hook in hooks]
        batches = self._batches(sample)
        log: dict[str, list[Tensor]] = defaultdict(list)
        row_losses, task_weights = [], []
        for done, (batch, vectors) in enumerate(zip(batches, self._vectors(batches), strict=True), 1):
            with self.plan.compute.autocast():
                step = self._forward(batch, vectors)
                answers = [call(hook, step=step, rng=rng) for hook, rng in zip(hooks, rngs, strict=True)]
            total = (step.row_losses * step.task_weights).mean()
            log["task"].append(total.detach())
            for hook, answer in zip(hooks, answers, strict=True):
                for name, term in _terms(hook.plugin_name, answer).items():
                    total = total + term
                    log[name].append(term.detach().float().reshape(()))
            (total / accumulate if accumulate > 1 else total).backward()
            row_losses.append(step.row_losses.detach())
            task_weights.append(step.task_weights)
            if done % accumulate == 0 or done == len(batches):
                self._update((self.epoch - 1 + (done - 0.5) / len(batches)) / self.settings.epochs)
            if self.tuning:  # Its steps are slow, so a wait costs nothing, and an epoch is long.
                self._refuse_nan({name: float(terms[-1]) for name, terms in log.items()})
        self.log = {name: float(torch.stack(terms).mean()) for name, terms in log.items()}
        self._refuse_nan(self.log)
        self.losses[sample.rows] = torch.cat(row_losses).cpu().numpy()
        if hooks:
            self._weigh_classes(sample.rows, torch.cat(task_weights).float().cpu().numpy())

    def _forward(self, batch: _Batch, vectors: Tensor) -> Step:
        hidden, logits = self.network(vectors, batch.visible_groups)
        return Step(
            vectors=vectors,
            hidden=hidden,
            logits=logits,
            row_losses=nn.functional.cross_entropy(logits, batch.labels, reduction="none"),
            labels=batch.labels,
            groups=batch.groups,
            weights=batch.weights,
            rows=batch.rows,
            n_classes=self.task.n_classes,
            n_groups=self.task.n_groups,
            task_weights=batch.weights,
        )

    def _batches(self, sample: Sample) -> list[_Batch]:
        """The whole epoch goes to the device at once, and is cut there."""
        plan, rows = self.plan, sample.rows
        epoch = _Batch(
            rows=plan.tensor(rows),
            table_rows=plan.tensor(self.rows[rows]),
            labels=plan.tensor(self.task.labels[rows]).long(),
            groups=plan.tensor(self.task.groups[rows]).long(),
            visible_groups=plan.visible_groups(self.rows[rows]).long(),
            weights=plan.tensor(sample.weights.astype(np.float32)),
        )
        size = self._batch_size(len(rows))
        return [_Batch(*parts) for parts in zip(*(column.split(size) for column in epoch), strict=True)]

    def _batch_size(self, rows: int) -> int:
        """The set size, or a little less where a last batch of a few rows would steer a whole step."""
        size = self.settings.batch_size
        return size if not 0 < rows % size < size / 4 else math.ceil(rows / math.ceil(rows / size))

    def _vectors(self, batches: Sequence[_Batch]) -> Iterator[Tensor]:
        if not self.tuning:
            yield from (self.plan.fast_vectors.index_select(0, batch.table_rows) for batch in batches)
            return
        with progress(f"Epoch {self.epoch}", len(batches)) as advance:
            for vectors in self.tuning.vectors([batch.table_rows.cpu().numpy() for batch in batches]):
                yield vectors.to(self.plan.compute.dtype)
                advance()

    def _update(self, done: float) -> None:
        """Step every optimiser. `done` is the share of all epochs that has passed."""
        for optimiser in self.optimisers:
            optimiser.step()
        if self.encoder.parameters:
            nn.utils.clip_grad_norm_(self.encoder.parameters, 1.0)
            self.encoder.step(min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)))

    def _refuse_nan(self, log: dict[str, float]) -> None:
        if broken := [name for name, value in log.items() if not math.isfinite(value)]:
            knobs = [f"{m.name}.strength" for m in self.methods if "strength" in type(m.options).model_fields]
            knobs += ["train.learning_rate", *(["backbone.learning_rate"] if self.tuning else [])]
            raise FairError(
                f"The loss ({listing(broken)}) became NaN or infinite in epoch {self.epoch}. "
                f"Lower {' or '.join(knobs)} with --set."
            )
