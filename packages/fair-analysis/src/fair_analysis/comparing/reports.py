"""The formats that a comparison is saved in, by extension. Each imports its library only when it is used."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fair_analysis.comparing import latex, page, tables
from fair_analysis.formats import csv_table
from fair_core import FairError, to_yaml

if TYPE_CHECKING:
    from fair_analysis.comparing.result import Comparison


def _config(comparison: Comparison, path: Path) -> str:
    if comparison.deployment is None:
        raise FairError(f"There is no run to deploy, and so no config for {path}. Compare stored runs.")
    return to_yaml(comparison.deployment.config)


def _plot(comparison: Comparison, path: Path) -> bytes:
    from fair_analysis.comparing.plots.style import image

    figure = comparison.plot_strength() if path.stem.lower().endswith("strength") else comparison.plot()
    return image(figure, path.suffix.lower()[1:])


WRITERS: dict[str, Callable[[Comparison, Path], str | bytes]] = {
    ".md": lambda comparison, _: tables.to_markdown(comparison),
    ".csv": lambda comparison, _: csv_table(comparison.table),
    ".json": lambda comparison, _: json.dumps(comparison.to_records(), indent=2) + "\n",
    ".tex": lambda comparison, _: latex.to_latex(comparison),
    ".html": lambda comparison, _: page.to_html(comparison),
    **dict.fromkeys((".png", ".pdf", ".svg"), _plot),
    **dict.fromkeys((".yaml", ".yml"), _config),
}
