"""The loop, against plain torch, and the hooks' contracts."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import fair_core
from fair_core import Candidate, FairError, Method, Recipe, Sample, State, hookimpl
from fair_core.nn import linear, matmul, reverse_gradient
from fair_core.training.adam import Adam


@pytest.mark.parametrize("activation", ["none", "tanh", "relu"])
@pytest.mark.parametrize("shape", [(5, 3, 2), (300, 200, 100), (4000, 300, 4)])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.08)])
def test_linear_equals_torchs_with_its_gradients(activation, shape, dtype, error):
    torch.manual_seed(0)
    rows, inputs, outputs = shape
    x, layer, slope = (
        torch.randn(rows, inputs, requires_grad=True),
        nn.Linear(inputs, outputs),
        torch.randn(rows, outputs),
    )
    plain = layer(x) if activation == "none" else getattr(torch, activation)(layer(x))
    ours = linear(x.to(dtype), layer.weight, layer.bias, activation).float()
    results = [
        (y, *torch.autograd.grad((y * slope).sum(), (x, layer.weight, layer.bias))) for y in (plain, ours)
    ]
    for expected, got in zip(*results, strict=True):
        assert (expected - got).norm() <= error * expected.norm()


@pytest.mark.parametrize("stack", [(), (1,), (2,)])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "inner", "columns"), [(3, 4, 5), (260, 300, 70), (260, 300, 270)])
def test_matmul_equals_torchs(stack, transposed, rows, inner, columns):
    torch.manual_seed(0)
    a = torch.randn(*stack, inner, rows).mT if transposed else torch.randn(*stack, rows, inner)
    b = torch.randn(*stack, inner, columns)
    torch.testing.assert_close(matmul(a, b), a @ b, atol=1e-4, rtol=1e-4)


def test_reverse_gradient_changes_only_the_gradient():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    (reverse_gradient(x, 3) ** 2).sum().backward()
    assert x.grad.tolist() == [-6, -12]


def test_adam_equals_torchs():
    torch.manual_seed(0)
    start, slopes = torch.randn(40), torch.randn(5, 40)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    adam, reference = (
        Adam([ours, nn.Parameter(start)], 0.1, 0.2),
        torch.optim.AdamW([theirs], 0.1, weight_decay=0.2),
    )
    for slope in slopes:
        reference.zero_grad()
        ((ours**2 + theirs**2) * slope).sum().backward()
        adam.step()
        reference.step()
    assert torch.allclose(ours, theirs, atol=1e-6)


class Spy(Method):
    """Keeps each step, and doubles the weight of the positive class."""

    steps = None

    @hookimpl
    def setup(self, network):
        Spy.steps, Spy.start = [], {name: value.clone() for name, value in network.state_dict().items()}

    @hookimpl
    def sample(self, sample, task):
        return Sample(sample.rows, sample.weights * (1 + task.labels))

    @hookimpl
    def loss(self, step):
        Spy.steps.append(step)
        return {"size": 0.1 * step.hidden.square().mean()}


@pytest.mark.parametrize("accumulate", [1, 2])
def test_an_epoch_equals_a_plain_torch_loop(people, quick, accumulate):
    people.loc[people.index[people.split == "train"][256:], "split"] = "dev"
    settings = {
        "train.epochs": 1,
        "train.precision": "fp32",
        "train.accumulate": accumulate,
        "train.learning_rate": 3e-3,
    }
    run = quick(people, methods=Spy(), set=settings)
    body = nn.Sequential(nn.Linear(run.model.width, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh())
    parameters = [*body.parameters(), *(last := nn.Linear(16, 2)).parameters()]
    for parameter, value in zip(parameters, Spy.start.values(), strict=True):
        parameter.data.copy_(value)
    optimiser, mean = (
        torch.optim.Adam(parameters, 3e-3),
        1 + (people.hired[people.split == "train"] == "yes").mean(),
    )
    for number, step in enumerate(Spy.steps, 1):
        hidden = body(step.vectors)
        losses = nn.functional.cross_entropy(last(hidden), step.labels, reduction="none")
        (((losses * (1 + step.labels) / mean).mean() + 0.1 * hidden.square().mean()) / accumulate).backward()
        if number % accumulate == 0:
            optimiser.step()
            optimiser.zero_grad()
    assert sorted(torch.cat([step.rows for step in Spy.steps]).tolist()) == list(range(256))
    for expected, got in zip(parameters, run.model.network.parameters(), strict=True):
        assert torch.allclose(expected, got, atol=1e-5)
    assert run.history.loss_names == ["task", "size"]


def test_a_nan_loss_names_its_term_and_leaves_no_folder(people, quick, tmp_path):
    class Wild(Method):
        @hookimpl
        def loss(self, step):
            return {"wildness": step.hidden.mean() * float("nan")}

    with pytest.raises(FairError, match=r"wildness.*NaN.*epoch 1.*learning_rate"):
        quick(people, methods=Wild(), out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_stages_run_by_rank_and_each_builds_on_the_last(people, quick):
    seen = []

    class Shift(Method):
        rank = "offsets"

        @hookimpl
        def post_process(self, fitted):
            seen.append((self.name, fitted.train.activations.logits.clone(), fitted.train.weights))
            yield Candidate("up", State(settings={"by": 1.0}))

        def apply(self, state, activations):
            return activations.replace(activations.logits + state.settings["by"])

    class Early(Shift):
        rank = "erase"

    run = quick(people, methods=[Shift(), Early(), Spy()], set={"select.pin": {"early": "up"}})
    assert [name for name, _, _ in seen] == ["early", "shift"]
    assert torch.allclose(seen[1][1], seen[0][1] + 1)
    assert seen[0][2].max() / seen[0][2].min() == pytest.approx(2)
    assert run.selected["shift"] == "none"  # It changes no prediction, and a tie keeps the simpler model.


def test_cross_fitting_scores_rows_that_the_scoring_model_has_not_seen():
    rng = np.random.default_rng(0)
    data = {
        "x": rng.normal(size=(400, 100)),
        "hired": rng.integers(2, size=400),
        "sex": rng.integers(2, size=400),
    }
    settings = {
        "train.folds": 3,
        "train.learning_rate": 0.01,
        "train.epochs": 12,
        "select.pin": {"train": "epoch 12"},
        "head.width": 64,
    }
    run = fair_core.run(data, label="hired", protected="sex", set=settings)
    trained_on = np.setdiff1d(np.arange(400), run.test_scores.row)
    made = run.predict(data).prediction.astype(int)
    assert run.record["rows"] == {"train": 320, "dev": 320, "test": 80}
    assert (made == data["hired"])[trained_on].mean() > 0.9  # It has learned the noise by heart,
    assert run.dev["accuracy"] < 0.62  # and dev is not fooled.


def test_inferred_groups_reach_the_methods_but_no_metric(people, quick):
    truth = (people.sex[people.split == "train"] == "Male").to_numpy()
    people.loc[np.arange(len(people)) % 4 > 0, "sex"] = None
    run = quick(people, methods=Spy(), set={"train.infer_groups": True})
    rows, groups = (
        torch.cat([getattr(step, name) for step in Spy.steps]).numpy() for name in ("rows", "groups")
    )
    assert (groups == truth[rows]).mean() > 0.8
    for split in ("dev", "test"):
        assert run.history.counts(split)[0, -1].sum() == people.sex[people.split == split].isna().sum()


def test_a_recipe_saves_its_best_config_as_an_ordinary_run(people, quick):
    choices = [{"methods": []}, {"methods": ["bteo"]}, {"methods": ["bteo", "inlp"]}]

    class Three(Recipe):
        def configs(self, prepared, config):
            return choices

    best = min((quick(people, **choice) for choice in choices), key=lambda run: run.dev["dto"])
    run = quick(people, methods=Three())
    assert run.config == best.config
    pd.testing.assert_frame_equal(run.test_scores, best.test_scores)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("method", ["standard", *fair_core.plugin_names("method")])
def test_every_method_trains_saves_and_predicts_on_a_gpu(people, quick, tmp_path, method):
    run = quick(people, methods=method, out=tmp_path / "run")
    made = fair_core.load(tmp_path / "run").predict(people[people.split == "test"])
    assert run.config["train"]["device"] == "cuda"
    assert made.prediction.tolist() == run.test_scores.prediction.tolist()
