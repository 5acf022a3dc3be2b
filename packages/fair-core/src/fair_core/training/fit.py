"""The second half of a run: train, post-process and select. A sweep does it many times."""

import json
from typing import Any

import numpy as np
import pandas as pd

from fair_core.config.resolved import Config
from fair_core.data.prepare import Prepared
from fair_core.errors import FairError
from fair_core.messages import collect_notes, note, progress, quiet
from fair_core.nn.compute import using_threads
from fair_core.plugins import Recipe
from fair_core.runs.folder import versions
from fair_core.runs.history import History
from fair_core.runs.model import Model
from fair_core.runs.run import Run
from fair_core.selection import Chooser
from fair_core.tables import Categories
from fair_core.training.cautions import note_cautions
from fair_core.training.plan import Plan
from fair_core.training.stages import Stages
from fair_core.training.train import Trained, train


def fit(prepared: Prepared, config: Config, start_from: Trained | None = None) -> Run:
    """The run that `config` describes. `start_from` is what `train` gave for `config.training()`."""
    if config.methods and isinstance(config.methods[0], Recipe):
        run = _search(prepared, config, config.methods[0])
    else:
        run = _as_run(_post_process(prepared, config, start_from))
    if Chooser(config.selector).choose([run.dev]) is None and not config.select.pin:
        floors = ", ".join(f"{name}={value}" for name, value in config.selector.options if value is not None)
        raise FairError(
            f"No model meets the rule {config.selector.name} ({floors}) on dev. The best by DTO has "
            f"performance {run.dev['performance']:.3f} and fairness {run.dev['fairness']:.3f}. Lower the "
            "floor, or try other methods and strengths."
        )
    return run


def _post_process(prepared: Prepared, config: Config, start_from: Trained | None) -> Stages:
    if start_from and start_from.settings != config.training().to_dict():
        raise ValueError("start_from was trained under another config.")
    with collect_notes() as notes, using_threads(config.train.threads):
        trained = start_from or train(prepared, config)
        stages = Stages(Plan(prepared, config), trained)
        stages.run()
    stages.notes = [*trained.notes, *notes]
    return stages


def _search(prepared: Prepared, config: Config, recipe: Recipe) -> Run:
    """The best on dev of the recipe's configs. Those that differ only after training share it."""
    plain = config.changed({"methods": []})
    configs = [plain.changed(changes) for changes in recipe.configs(prepared, plain)]
    trained: dict[str, Trained] = {}
    tried: list[Stages] = []
    with progress(f"Searching ({recipe.name})", len(configs)) as advance:
        for candidate in configs:
            key = json.dumps(candidate.training().to_dict())
            with quiet():
                tried.append(_post_process(prepared, candidate, trained.get(key)))
            trained[key] = tried[-1].trained
            advance(status=candidate.title)
    reference = max(stages.reference for stages in tried)
    best = tried[tried[0].judge.choose([stages.selected for stages in tried], reference)]
    for text in best.notes:
        note(text)
    run = _as_run(best)
    run.record["recipe"] = {"name": recipe.name, "config": config.to_dict()}
    _note_choice(recipe, len(tried), run)
    return run


def _as_run(stages: Stages) -> Run:
    plan, current = stages.plan, stages.current
    prepared, config, coding = plan.prepared, plan.config, plan.coding
    history = History.of(stages.records, stages.chosen, stages.path, coding.classes, coding.groups)
    with collect_notes() as notes:
        note_cautions(history, stages.judge)
    model = Model(
        coding=coding,
        backbone=stages.trained.backbone,
        width=stages.trained.width,
        network=stages.network,
        steps=stages.steps,
        decision=stages.judge.decision(current.dev, current.class_shares),
        with_group=plan.with_group,
        compute=plan.compute,
    )
    scores = {
        "row": prepared.positions[plan.test],
        "label": _named(Categories(prepared.labels, coding.classes), plan.test),
        **model.columns(current.test.logits),
        **{f"group:{name}": _named(column, plan.test) for name, column in prepared.attributes.items()},
    }
    plugins = (config.backbone, config.head, config.selector, *config.methods)
    record = {
        "config": config.to_dict(),
        "implied": sorted({name for method in config.methods for name in method.implies}),
        "classes": list(coding.classes),
        "positive": None if coding.positive is None else coding.classes[coding.positive],
        "protected": list(coding.protected),
        "groups": list(coding.groups),
        "inputs": list(coding.inputs),
        "with_group": model.with_group or any(name in coding.inputs for name in coding.protected),
        "rows": {"train": len(plan.train), "dev": len(plan.dev), "test": len(plan.test)},
        "data_hash": prepared.data_hash,
        "inputs_hash": prepared.inputs_hash,
        "versions": versions(frozenset(type(plugin).__module__.partition(".")[0] for plugin in plugins)),
        "notes": list(dict.fromkeys([*prepared.notes, *stages.notes, *notes])),
        "remarks": stages.remarks,
    }
    return Run(record, history, test_scores=lambda: pd.DataFrame(scores), model=lambda: model)


def _named(column: Categories, rows: np.ndarray) -> Any:
    return pd.Categorical.from_codes(column.codes[rows], pd.Index(column.names))


def _note_choice(recipe: Recipe, settings: int, run: Run) -> None:
    """A method whose candidates all lost is in the config, but is no part of the model."""
    used = [name for name in run.config["methods"] if name not in run.history.idle]
    text = f"Of {settings} settings, " if settings > 1 else ""
    text += f"{recipe.name} chose the head {run.config['head']['model']}"
    text += f" with {'+'.join(used)}." if used else " alone."
    if run.history.idle:
        text += f" {run.history.idle_remark()}"
    note(text)
