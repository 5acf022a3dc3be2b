"""What the checks of both kinds assert, and how their failures are gathered."""

import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fair_core.errors import FairError, suggest
from fair_core.plugins import BaseOptions, Plugin
from fair_core.runs.run import Run, load
from fair_core.tables import Table

# A head that learns an easy task in a few milliseconds.
SMALL = {"head.width": 16, "train.epochs": 3, "train.learning_rate": 0.03, "train.precision": "fp32"}


def expect(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Equal but for rounding, which differs between batch sizes."""
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-3, atol=1e-4)


def probabilities(frame: pd.DataFrame) -> np.ndarray:
    return frame.filter(like="probability:").to_numpy()


def identical(first: Run, second: Run) -> bool:
    return np.array_equal(probabilities(first.test_scores), probabilities(second.test_scores))


def expect_documented(plugin: Plugin) -> None:
    model = plugin.options_model()
    expect(plugin.summary(), "The class needs a docstring: its first line is the summary in `fair list`.")
    expect(
        issubclass(model, BaseOptions), "The options must subclass BaseOptions, which refuses unknown keys."
    )
    for name, field in model.model_fields.items():
        expect(field.description, f"The option {name!r} needs a description.")


def expect_loads(run: Run, table: Table, plugins: Sequence[Plugin]) -> None:
    """The saved run must predict its test rows as they were scored, together or alone."""
    rows, scored = table.take(run.test_scores["row"].to_numpy()), probabilities(run.test_scores)
    with tempfile.TemporaryDirectory() as folder:
        loaded = load(run.save(Path(folder, "run")), plugins)
        expect(
            alike(probabilities(loaded.predict(rows)), scored),
            "The loaded run predicts otherwise than the run that was scored. All that was learned must be in "
            "the State or in the network, and a method whose setup changes the network sets changes_head.",
        )
        expect(
            alike(probabilities(loaded.predict(rows.take([0]))), scored[:1]),
            "A row's prediction depends on the rows that are predicted with it.",
        )


def run_all(checks: Sequence[Callable[..., None]], skip: Collection[str], *arguments: Any) -> None:
    """Raise one AssertionError that lists every check that fails, with their tracebacks as its cause."""
    names = [check.__name__ for check in checks]
    for name in set(skip) - set(names):
        raise FairError(f"There is no check {name!r} to skip. {suggest(name, names, 'The checks')}")
    errors: dict[str, Exception] = {}
    for check in (check for check in checks if check.__name__ not in skip):
        try:
            check(*arguments)
        except Exception as error:  # A crash is a failure too.
            errors[check.__name__] = error
    if errors:
        lines = "".join(f"\n- {name}: {type(error).__name__}: {error}" for name, error in errors.items())
        causes = ExceptionGroup("checks", list(errors.values()))
        raise AssertionError(f"{arguments[0]!r} fails:{lines}") from causes
