"""The second half of a run: train, post-process and select. A sweep does it many times."""

import json
from typing import Any

import numpy as np
import pandas as pd

from fair_core.config.resolved import Config
from fair_core.data.prepare import Prepared
from fair_core.errors import FairError
from fair_core.messages import collect_notes, note, progress, quiet
from fair_core.metrics import Scorer
from fair_core.nn.compute import using_threads
from fair_core.plugins import Recipe
from fair_core.runs.folder import versions
from fair_core.runs.history import History
from fair_core.runs.model import Model
from fair_core.runs.run import Run
from fair_core.selection import Chooser, learned_nothing
from fair_core.tables import Categories
from fair_core.training.judge import Judge, recall
from fair_core.training.plan import Plan
from fair_core.training.stages import Stages
from fair_core.training.train import Trained, train


def fit(prepared: Prepared, config: Config, start_from: Trained | None = None) -> Run:
    """The run that `config` describes. `start_from` is what `train` gave for `config.training()`."""
    if config.methods and isinstance(config.methods[0], Recipe):
        run = _search(prepared, config, config.methods[0])
    else:
        run = _fit(prepared, config, start_from)
    if Chooser(config.selector).choose([run.dev]) is None and not config.select.pin:
        floors = ", ".join(f"{name}={value}" for name, value in config.selector.options if value is not None)
        raise FairError(
            f"No model meets the rule {config.selector.name} ({floors}) on dev. The best by DTO has "
            f"performance {run.dev['performance']:.3f} and fairness {run.dev['fairness']:.3f}. Lower the "
            "floor, or try other methods and strengths."
        )
    return run


def _fit(prepared: Prepared, config: Config, start_from: Trained | None) -> Run:
    if start_from and start_from.settings != config.training().to_dict():
        raise ValueError("start_from was trained under another config.")
    with collect_notes() as notes, using_threads(config.train.threads):
        trained = start_from or train(prepared, config)
        stages = Stages(Plan(prepared, config), trained)
        stages.run()
        plan, coding = stages.plan, prepared.coding
        history = History.of(stages.records, stages.chosen, stages.path, coding.classes, coding.groups)
        _note_chance(history, stages.judge.scorer)
    decision = stages.judge.decision(stages.current.dev, stages.current.class_shares)
    parts = (trained.backbone, trained.width, stages.network, stages.steps, decision)
    model = Model(coding, *parts, plan.with_group, plan.compute)
    scores = {
        "row": prepared.positions[plan.test],
        "label": _named(Categories(prepared.labels, coding.classes), plan.test),
        **model.columns(stages.current.test.logits),
        **{f"group:{name}": _named(column, plan.test) for name, column in prepared.attributes.items()},
    }
    plugins = (config.backbone, config.head, config.selector, *config.methods)
    record = {
        "config": plan.config.to_dict(),
        "implied": sorted({name for method in config.methods for name in method.implies}),
        "classes": list(coding.classes),
        "positive": None if coding.positive is None else coding.classes[coding.positive],
        "protected": list(coding.protected),
        "groups": list(coding.groups),
        "inputs": list(coding.inputs),
        "with_group": model.with_group or any(name in coding.inputs for name in coding.protected),
        "rows": {split: len(getattr(plan, split)) for split in ("train", "dev", "test")},
        "data_hash": prepared.data_hash,
        "inputs_hash": prepared.inputs_hash,
        "versions": versions(frozenset(type(plugin).__module__.partition(".")[0] for plugin in plugins)),
        "notes": list(dict.fromkeys([*prepared.notes, *trained.notes, *notes])),
    }
    return Run(record, history, lambda: pd.DataFrame(scores), lambda: model)


def _note_chance(history: History, scorer: Scorer) -> None:
    """Test counts too: the best of many epochs often beats chance on dev by luck alone."""
    for split in ("test", "dev"):
        counts = scorer.counts(history.counts(split, [history.selected])[0])
        if np.count_nonzero(counts.table.sum((0, 2))) > 1 and learned_nothing(counts):
            note(f"The model has learned nothing: on {split} it is no better than chance, fair or not.")
            return


def _named(column: Categories, rows: np.ndarray) -> Any:
    return pd.Categorical.from_codes(column.codes[rows], pd.Index(column.names))


def _search(prepared: Prepared, config: Config, recipe: Recipe) -> Run:
    """The best on dev of the recipe's configs. Those that differ only after training share it."""
    plain = config.changed({"methods": []})
    configs = [plain.changed(changes) for changes in recipe.configs(prepared, plain)]
    trained: dict[str, Trained] = {}
    runs = []
    with progress(f"Searching ({recipe.name})", len(configs)) as advance:
        for candidate in configs:
            key = json.dumps(candidate.training().to_dict())
            with quiet():
                trained[key] = trained.get(key) or train(prepared, candidate)
                runs.append(_fit(prepared, candidate, trained[key]))
            advance(status=candidate.title)
    reference = max(recall(record) for each in trained.values() for record in each.records)
    with quiet():
        best = Judge(Plan(prepared, plain)).choose_among([run.dev for run in runs], reference)
    for text in runs[best].notes:
        note(text)
    chosen = configs[best]
    note(f"Of {len(runs)} settings, {recipe.name} chose {chosen.title} with the head {chosen.head.name}.")
    runs[best].record["recipe"] = {"name": recipe.name, "config": config.to_dict()}
    return runs[best]
