"""What the plots share."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fair_analysis.comparing.selecting import Setting
from fair_analysis.formats import visible

WIDTH = 7.2  # Inches.
GREY = "#777777"
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "legend.frameon": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "fair",
}


def image(figure: Figure, kind: str, dpi: int = 250) -> bytes:
    """The same bytes for the same figure, so the file holds no date."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    with mpl.rc_context(STYLE), io.BytesIO() as file:
        figure.savefig(file, format=kind, dpi=dpi, metadata=undated.get(kind))
        return file.getvalue()


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(visible(text), width, max_lines=3, placeholder="…")


def on_test(settings: Iterable[Setting], name: str) -> np.ndarray:
    return 100 * np.array([setting.test[name] for setting in settings])


def add_legend(figure: Figure, entries: Sequence[tuple[str, Line2D]], columns: int) -> None:
    names, handles = zip(*entries, strict=True)
    legend = figure.legend(handles, ["-"] * len(names), loc="outside lower center", ncols=columns)
    for text, name in zip(legend.get_texts(), names, strict=True):  # A name may start with _ or hold a $.
        text.set(text=name, parse_math=False)
