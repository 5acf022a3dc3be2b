"""The table of a comparison: on a terminal, and as Markdown and LaTeX."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from fair_analysis.comparing.selecting import Setting
from fair_analysis.comparing.wording import caption, percent, short, verdict
from fair_analysis.formats import markdown_table, markdown_text, visible
from fair_core.cli import text_table

if TYPE_CHECKING:
    from fair_analysis.comparing.result import Comparison

HEADER = ("Method", "Setting", "Seeds", "Performance ↑", "Fairness ↑", "DTO ↓", "Area ↑")


def spread(setting: Setting, name: str) -> str:
    deviation = setting.test[f"{name}_std"]
    return percent(setting.test[name]) + ("" if math.isnan(deviation) else f" ± {percent(deviation)}")


def cells(comparison: Comparison) -> list[list[str]]:
    areas = {curve.method: curve.area for curve in comparison.selection.curves}
    return [
        [
            *(s.label.method, short(s.label.setting), str(len(s.models))),
            *(spread(s, "performance"), spread(s, "fairness")),
            *(percent(s.test["dto"]), percent(areas[s.label.method])),
        ]
        for s in comparison.selection.rows
    ]


def terminal(comparison: Comparison) -> Iterator[RenderableType]:
    table = text_table("", HEADER, (list(map(visible, row)) for row in cells(comparison)), left=2)
    table.title, table.pad_edge, table.collapse_padding = None, False, True
    for column in table.columns[2:]:
        column.no_wrap = True
    yield Text(visible(caption(comparison)), "dim")
    yield table


def to_markdown(comparison: Comparison) -> str:
    table = markdown_table(HEADER, cells(comparison), left=2).rstrip()
    above, *below = map(markdown_text, (caption(comparison), *verdict(comparison), *comparison.notes))
    return "\n\n".join([above, table, *below]) + "\n"
