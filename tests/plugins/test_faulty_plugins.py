"""Each conformance check fails for a plugin with the fault that it looks for, and passes without it."""

import copy
from typing import ClassVar

import numpy as np
import pytest
import torch
from pydantic import BaseModel, Field

from fair_core import (
    Backbone,
    BaseOptions,
    Candidate,
    FairError,
    Method,
    Range,
    Sample,
    State,
    Tuning,
    hookimpl,
)
from fair_core.testing import BACKBONE_CHECKS, METHOD_CHECKS, check_backbone, check_method


class Options(BaseOptions):
    strength: float = Field(0.5, ge=0, le=1, description="0 is off.")


class Sound(Method):
    """Acts at every stage, and has no fault. Each subclass has one."""

    options: Options
    ranges: ClassVar = {"strength": Range(0, 1)}

    def factors(self, task, rng):
        return rng.uniform(1, 2, len(task.labels))

    def penalty(self, step):
        return step.logits.square().mean()

    @hookimpl
    def sample(self, sample, task, rng):
        factors = self.factors(task, rng)[sample.rows] ** self.options.strength
        return Sample(sample.rows, sample.weights * factors)

    @hookimpl
    def loss(self, step):
        return {"penalty": 0.01 * self.options.strength * self.penalty(step)}

    @hookimpl
    def post_process(self, fitted):
        self.scale = 1 + self.options.strength
        if self.options.strength:
            yield Candidate("scaled", State(settings={"scale": self.scale}))

    def apply(self, state, activations):
        return activations.replace(activations.logits * state.settings["scale"])


METHOD_FAULTS, BACKBONE_FAULTS = [], []


def fails(check, message):
    def register(cls):
        cls.__doc__ = cls.__doc__ or "Has one fault."
        faults = METHOD_FAULTS if issubclass(cls, Method) else BACKBONE_FAULTS
        faults.append(pytest.param(cls, check, message, id=cls.__name__))
        return cls

    return register


class Lax(BaseModel):
    strength: float = Field(0.5, description="0 is off.")


@fails("declarations", "must subclass BaseOptions")
class TakesUnknownKeys(Sound):
    options: Lax


@fails("declarations", "strength is 1.5")
class SweepsOutOfBounds(Sound):
    ranges: ClassVar = {"strength": Range(0, 2)}


@fails("default_acts", "changes nothing")
class Idle(Method):
    options: Options

    @hookimpl
    def loss(self, step):
        return {"penalty": step.logits.detach().mean()}


@fails("strength_zero", "At strength 0")
class NeverOff(Sound):
    @hookimpl
    def loss(self, step):
        return {"penalty": (1e-3 + self.options.strength) * self.penalty(step)}


@fails("strength_zero", "global generator")
class MovesTheDropout(Sound):
    def penalty(self, step):
        return (step.logits * torch.rand_like(step.logits)).mean()


@fails("same_seed", "one seed differ")
class Unseeded(Sound):
    def factors(self, task, rng):
        return super().factors(task, np.random.default_rng())


@fails("two_classes", "out of bounds")
class NeedsAThirdClass(Sound):
    def penalty(self, step):
        return step.logits[:, 2].mean()


@fails("empty_cells", "must not erase its class")
class ShrinksToTheSmallestCell(Sound):
    def factors(self, task, rng):
        sizes = np.zeros((task.n_classes, task.n_groups))
        np.add.at(sizes, (task.labels, task.groups), 1)
        return (sizes.min(1)[task.labels] / sizes[task.labels, task.groups]) ** 2


@fails("one_group_batches", "NaN")
class AveragesNoRows(Sound):
    def penalty(self, step):
        return step.row_losses[step.groups == 0].mean() - step.row_losses.mean()


@fails("unknown_groups", "must still train the task")
class DropsUnknownRows(Sound):
    def factors(self, task, rng):
        return (task.groups >= 0) * 1.0


@fails("unknown_groups", "non-negative")
class IndexesByUnknownGroup(Sound):
    def penalty(self, step):
        return torch.nn.functional.one_hot(step.groups, step.n_groups).float().mean()


@fails("bf16", "BFloat16")
class AssumesFloat32(Sound):
    def penalty(self, step):
        return torch.zeros(step.n_classes, step.hidden.shape[1]).index_add(0, step.labels, step.hidden).mean()


@fails("save_and_load", "predicts otherwise")
class KeepsItsStateOnItself(Sound):
    scale = 1

    def apply(self, state, activations):
        return activations.replace(activations.logits * self.scale)


@fails("save_and_load", "rows that are predicted with it")
class CentresTheBatch(Sound):
    def apply(self, state, activations):
        return activations.replace(activations.logits - activations.logits.mean(0))


@fails("composition", "brings back rows")
class IgnoresTheEarlierSample(Sound):
    @hookimpl
    def sample(self, task, rng):
        return Sample(np.arange(len(task.labels)), self.factors(task, rng))


class Centred(Backbone):
    """Centres the column x and passes it through a layer that is fine-tuned. It has no fault."""

    def fit(self, table, inputs, train):
        self.mean = table["x"][train].mean(0).tolist()
        self.layer = torch.nn.Linear(3, 3, bias=False)
        self.layer.weight.data = torch.eye(3)
        return ["x"]

    def forward(self, x):
        return self.layer(torch.tensor(x - self.mean, dtype=torch.float32))

    def encode(self, table, compute):
        return self.forward(table["x"]).detach().numpy()

    def state(self):
        return State({"weight": self.layer.weight.data.clone()}, {"mean": self.mean})

    def restore(self, state):
        self.mean, self.layer = state.settings["mean"], torch.nn.Linear(3, 3, bias=False)
        self.layer.load_state_dict(state.tensors)

    def is_tuned(self):
        return True

    def opened(self):
        return copy.deepcopy(self)

    def tuning(self, table, compute):
        tuned = self.opened()
        return Tuning(
            tuned, tuned.layer, 3, 0.01, lambda batches: (tuned.forward(table["x"][b]) for b in batches)
        )


class Undescribed(BaseOptions):
    size: int = 1


@fails("declarations", "'size' needs a description")
class HasAnUndescribedOption(Centred):
    options: Undescribed


@fails("vectors", "float32")
class GivesFloat64(Centred):
    def encode(self, table, compute):
        return super().encode(table, compute).astype(np.float64)


@fails("rows_alone", "rows that are encoded with it")
class CentresEachTable(Centred):
    def forward(self, x):
        return super().forward(x - x.mean(0))


@fails("train_rows_only", "test rows leak")
class FitsOnEveryRow(Centred):
    def fit(self, table, inputs, train):
        return super().fit(table, inputs, np.arange(len(table)))


@fails("same_seed", "one seed differ")
class DrawsUnseeded(Centred):
    def fit(self, table, inputs, train):
        return super().fit(table, inputs, np.random.default_rng().choice(train, 10))


@fails("state", "lacks some of what fit")
class ForgetsItsMean(Centred):
    def state(self):
        return State(super().state().tensors, {"mean": [0, 0, 0]})


@fails("tuning", "must copy it")
class TunesItself(Centred):
    def opened(self):
        return self


@fails("save_and_load", "not JSON serializable")
class SavesAnArrayAsASetting(Centred):
    def state(self):
        return State(super().state().tensors, {"mean": np.array(self.mean)})


@fails("composition", "size")
class MergesRepeatedRows(Centred):
    def tuning(self, table, compute):
        return Tuning(
            *(tuned := self.opened(), tuned.layer, 3, 0.01),
            lambda batches: (tuned.forward(table["x"][np.unique(b)]) for b in batches),
        )


INPUTS = {"x": np.random.default_rng(0).normal(1, size=(60, 3))}


def named(checks, name):
    return next(check for check in checks if check.__name__ == name)


def test_sound_plugins_pass():
    check_method(Sound())
    check_backbone(Centred(), INPUTS)


@pytest.mark.parametrize(("cls", "check", "message"), METHOD_FAULTS)
def test_a_faulty_method_fails(cls, check, message):
    with pytest.raises(Exception, match=message):
        named(METHOD_CHECKS, check)(cls())


@pytest.mark.parametrize(("cls", "check", "message"), BACKBONE_FAULTS)
def test_a_faulty_backbone_fails(cls, check, message):
    with pytest.raises(Exception, match=message):
        named(BACKBONE_CHECKS, check)(cls(), INPUTS)


def test_every_check_is_shown_to_fail():
    for checks, faults in ((METHOD_CHECKS, METHOD_FAULTS), (BACKBONE_CHECKS, BACKBONE_FAULTS)):
        assert {check.__name__ for check in checks} == {fault.values[1] for fault in faults}


def test_all_failures_are_listed_and_a_check_can_be_skipped():
    with pytest.raises(AssertionError, match=r"(?s)- state: .*- save_and_load: "):
        check_backbone(ForgetsItsMean(), INPUTS)
    check_backbone(ForgetsItsMean(), INPUTS, skip=["state", "save_and_load", "tuning", "composition"])
    with pytest.raises(FairError, match="Did you mean 'same_seed'"):
        check_method(Sound(), skip=["sameseed"])


def test_a_backbone_without_a_demo_needs_inputs():
    with pytest.raises(FairError, match="no demo"):
        check_backbone(Centred())
