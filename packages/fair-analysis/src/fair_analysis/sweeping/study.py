"""A sweep's result. It reads the study's folder, and needs no torch."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from fair_analysis.comparing.trials import FIGURES
from fair_analysis.paths import expanded
from fair_analysis.studies import StoredStudy
from fair_core import FairError, Plugin, Run, load, notebook_html, suggest

if TYPE_CHECKING:
    from fair_analysis.comparing import Comparison


class Study:
    """The trials in a study's folder. `Study(folder)` opens one again. It also serves as a path."""

    def __init__(self, folder: str | os.PathLike, plugins: Iterable[Plugin] = (), ran: int = 0) -> None:
        self.folder, self._plugins = expanded(folder), tuple(plugins)
        stored = StoredStudy(self.folder)
        if stored.index() is None:
            raise FairError(f"There is no study at {folder}. Give the folder that `fair sweep` wrote.")
        self.names = [path.name for path in stored.finished()]
        self.failed: dict[str, str] = {failure.trial: failure.error for failure in stored.failures()}
        self.ran = ran  # How many of the trials the call that returned this had to run.

    def run(self, name: str) -> Run:
        """One trial, as `fair_core.load` opens it."""
        if name not in self.names:
            raise FairError(f"The study has no trial {name!r}. {suggest(name, self.names, 'Its trials')}")
        return load(self.folder / "trials" / name, self._plugins)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial: its head, methods and seed, and the dev and test figures of its model."""
        rows = []
        for name in self.names:
            run = load(self.folder / "trials" / name)
            figures = [split[figure] for split in (run.dev, run.test) for figure in FIGURES]
            rows.append([run.config["head"]["model"], run.title, run.config["seed"], *figures])
        columns = [f"{split}_{figure}" for split in ("dev", "test") for figure in FIGURES]
        return pd.DataFrame(rows, pd.Index(self.names, name="trial"), ["head", "method", "seed", *columns])

    def compare(self, **options: Any) -> Comparison:
        """`fair_analysis.compare` on this study, with any of its options."""
        from fair_analysis.comparing import compare

        return compare(self.folder, **options)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Study {self._summary()}>"

    def _repr_html_(self) -> str:
        failed = "".join(
            f"<li>{html.escape(f'{trial}: {error}')}</li>" for trial, error in list(self.failed.items())[:10]
        )
        heading = notebook_html(f"<b>Study {html.escape(self._summary())}</b><ul>{failed}</ul>")
        return heading + (self.compare()._repr_html_() if self.names else "")

    def _summary(self) -> str:
        failed = f", and {len(self.failed):,} failed" if self.failed else ""
        return f"{self.folder}: {len(self):,} trials{failed}"
