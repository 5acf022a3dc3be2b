"""Results on stdout. Users' text is printed as it is, never read as markup."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table


def console() -> Console:
    from rich.console import Console

    plain = Console(markup=False, highlight=False, emoji=False)
    if not plain.is_terminal:
        plain.width = max(plain.width, 120)
    return plain


def print_json(value: Any) -> None:
    from fair_core.metrics import jsonable

    click.echo(json.dumps(jsonable(value), indent=2))


def figure(value: float | None) -> str:
    return "undefined" if value is None or math.isnan(value) else f"{value:.3f}"


def text_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> Table:
    """A table whose first `left` columns hold names, and the rest figures."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
    for position, name in enumerate(header):
        table.add_column(Text(name), justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table
