"""Plugins that were never packaged, passed straight to the Python API."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pytest
import torch
from pydantic import Field

import fair_core
from fair_core import (
    Backbone,
    BaseOptions,
    Candidate,
    Dataset,
    FairError,
    Head,
    Method,
    Metric,
    Selector,
    State,
    hookimpl,
)
from fair_core.nn import Network


class Points(Dataset):
    defaults = {"data": {"label": "y", "protected": ["g"]}}  # noqa: RUF012

    def load(self):
        x = np.random.default_rng(0).normal(size=300)
        return pd.DataFrame({"x": x, "y": abs(x) > 0.7, "g": np.arange(300) % 2})


class Squares(Backbone):
    def fit(self, table, inputs, train):
        self.mean = float((table.numbers("x")[train] ** 2).mean())
        return ["x"]

    def encode(self, table, compute):
        return (table.numbers("x")[:, None] ** 2 - self.mean).astype(np.float32)

    def state(self):
        return State(settings={"mean": self.mean})

    def restore(self, state):
        self.mean = state.settings["mean"]


class Unchanged(torch.nn.Module):
    def forward(self, vectors, groups):
        return vectors


class Line(Head):
    def build(self, width, n_classes):
        return Network(Unchanged(), torch.nn.Linear(width, n_classes), width)


class Options(BaseOptions):
    strength: float = Field(1, ge=0)


class Sharpen(Method):
    options: Options

    @hookimpl
    def post_process(self):
        yield Candidate("sharper", State(settings={"by": 1 + self.options.strength}))

    def apply(self, state, activations):
        return activations.replace(activations.logits * state.settings["by"])


class ErrorGap(Metric):
    def compute(self, counts):
        cells = counts.cells
        return np.ptp(cells.fn[:-1].sum(1) / counts.group_sizes[:-1])


class Confidence(Metric):
    measures = "performance"

    @hookimpl
    def evaluate(self, outcome):
        return {"confidence": outcome.scores[np.arange(len(outcome.labels)), outcome.labels].mean()}


class Last(Selector):
    @hookimpl
    def select(self, candidates):
        return len(candidates) - 1


def plugins():
    return [Points(), Squares(), Line(), Sharpen(), ErrorGap(), Confidence(), Last()]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return fair_core.run(
        Points(),
        backbone=Squares(),
        head=Line(),
        methods=[Sharpen(strength=2), "bteo"],
        fairness=ErrorGap(),
        performance=Confidence(),
        selector=Last(),
        set={"train.epochs": 8, "train.learning_rate": 0.1},
        out=tmp_path_factory.mktemp("objects") / "run",
    )


def test_every_kind_of_plugin_works_as_an_object(run):
    scores = run.test_scores
    errors = (scores["label"] != scores["prediction"]).groupby(scores["group:g"]).mean()
    assert errors.mean() < 0.2
    assert run.selected == {"train": "epoch 8", "sharpen": "sharper"}
    assert run.test["fairness"] == pytest.approx(1 - np.ptp(errors))
    confidence = [row[f"probability:{row['label']}"] for _, row in scores.iterrows()]
    assert run.test["performance"] == pytest.approx(np.mean(confidence))
    assert run.config["sharpen"] == {"strength": 2}


def test_a_saved_run_predicts_once_it_is_given_the_objects(run):
    rows = Points().load()
    loaded = fair_core.load(run.folder, plugins=[Squares(), Line(), Sharpen()])
    pd.testing.assert_frame_equal(loaded.predict(rows), run.predict(rows))


def test_without_them_it_has_its_figures_and_names_what_it_lacks(run):
    loaded = fair_core.load(run.folder)
    assert loaded.test["errorgap"] == run.test["errorgap"]
    with pytest.raises(FairError, match=r"(?s)'squares'.*plugins="):
        loaded.predict(Points().load())


def test_its_config_trains_the_same_model_again(run):
    again = fair_core.run(config=run.folder / "config.yaml", plugins=plugins())
    pd.testing.assert_frame_equal(again.test_scores, run.test_scores)


def test_an_object_cannot_pass_for_an_installed_plugin():
    class Adv(Sharpen):
        pass

    with pytest.raises(FairError, match="The name 'adv' is taken"):
        fair_core.run(methods=[Adv()])


def test_a_mistyped_hook_or_argument_is_refused_before_training():
    class Mistyped(Method):
        @hookimpl
        def los(self, step): ...

    class Greedy(Method):
        @hookimpl
        def loss(self, step, test_labels): ...

    for method, fault in ((Mistyped(), "'los'"), (Greedy(), "test_labels")):
        with pytest.raises(FairError, match=fault):
            fair_core.run("no such file.csv", label="y", protected="g", methods=[method])
