"""One run, start to end."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fair_core.config.resolved import Config
from fair_core.config.settings import gather_settings
from fair_core.data.prepare import prepare
from fair_core.messages import collect_notes
from fair_core.plugins import Backbone, Dataset, Head, Method, Metric, Plugin, Selector
from fair_core.runs.folder import refuse_existing
from fair_core.runs.run import Run
from fair_core.tables import Source
from fair_core.training.fit import fit


def run(
    data: Source | Dataset | None = None,
    *,
    label: str | None = None,
    protected: str | Sequence[str] | None = None,
    methods: str | Method | Sequence[str | Method] | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    inputs: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    cut: Mapping[str, Sequence[float]] | None = None,
    unit: str | None = None,
    score: str | None = None,
    positive: object = None,
    backbone: str | Backbone | None = None,
    head: str | Head | None = None,
    performance: str | Metric | None = None,
    fairness: str | Metric | None = None,
    selector: str | Selector | None = None,
    threshold: float | str | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    config: str | os.PathLike | Mapping[str, Any] | None = None,
    plugins: Iterable[Plugin] = (),
    out: str | os.PathLike | None = None,
) -> Run:
    """Train a classifier, select it on dev and score it on test. The arguments are those of `fair run`.

    `data` is a path, a dataset's name, a DataFrame or a dict of arrays. A plugin is given by name or as an
    object, and `plugins` are unpackaged ones that `config` names. `set` takes any key of a config file, as in
    `{"train.epochs": 20}`. The run is saved only if `out` is given.
    """
    arguments = {name: value for name, value in locals().items() if name not in ("plugins", "out")}
    resolved = Config.resolve(gather_settings(**arguments), tuple(plugins))
    if out is not None:
        refuse_existing(Path(out))
    with collect_notes():
        result = fit(prepare(resolved), resolved)
    if out is not None:
        result.save(out)
    return result
