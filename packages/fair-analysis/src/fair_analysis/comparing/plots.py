"""The plots for a paper, as wide as a page's text. They leave pyplot's state alone."""

from __future__ import annotations

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, NullLocator

from fair_analysis.comparing.looks import Look, looks
from fair_analysis.comparing.selecting import Curve, Selection, Setting
from fair_analysis.comparing.wording import axis_names
from fair_analysis.formats import visible
from fair_core import FairError

if TYPE_CHECKING:
    from fair_analysis.comparing.result import Comparison

_WIDTH = 7.2  # Inches.
_GREY = "#777777"
_LINES = {"performance": "#0077bb", "fairness": "#ee7733"}
_STYLE: Any = {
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

Limits = tuple[tuple[float, float], tuple[float, float]]


def image(figure: Figure, kind: str, dpi: int = 250) -> bytes:
    """The same bytes for the same figure, so the file holds no date."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    with mpl.rc_context(_STYLE), io.BytesIO() as file:
        figure.savefig(file, format=kind, dpi=dpi, metadata=undated.get(kind))
        return file.getvalue()


def _name(text: str, width: int) -> str:
    return textwrap.fill(visible(text), width, max_lines=3, placeholder="…")


def _test(settings: Iterable[Setting], name: str) -> np.ndarray:
    return 100 * np.array([setting.test[name] for setting in settings])


def _points(settings: Sequence[Setting]) -> tuple[np.ndarray, np.ndarray]:
    return _test(settings, "performance"), _test(settings, "fairness")


def _legend(figure: Figure, entries: Sequence[tuple[str, Line2D]], columns: int) -> None:
    names, handles = zip(*entries, strict=True)
    legend = figure.legend(handles, ["-"] * len(names), loc="outside lower center", ncols=columns)
    for text, name in zip(legend.get_texts(), names, strict=True):  # A name may start with _ or hold a $.
        text.set(text=name, parse_math=False)


@mpl.rc_context(_STYLE)
def tradeoff(comparison: Comparison) -> Figure:
    """The dev Pareto fronts at their test figures, with the utopia point, and a close-up of the best."""
    selection = comparison.selection
    styles = looks(selection)
    chosen = [curve.chosen for curve in selection.curves if curve.chosen]
    keys = [
        (_name(c.method, 28), Line2D([], [], **_marks(styles[c.method]), lw=0.9)) for c in selection.curves
    ]
    keys.append(("chosen on dev", Line2D([], [], **_ring())))
    longest = max(len(line) for name, _ in keys for line in name.split("\n"))
    columns = max(1, min(len(keys), 6, int(_WIDTH / (0.6 + 0.065 * longest))))
    lines = math.ceil(sum(name.count("\n") + 1 for name, _ in keys) / columns)

    figure = Figure((_WIDTH, 3.5 + 0.17 * lines), layout="constrained")
    whole, close = figure.subplots(1, 2)
    everything = [setting for curve in selection.curves for setting in curve.front]
    near = _limits(_leaders(chosen), whiskers=True)
    for axes, limits in ((whole, _limits([*everything, *chosen], utopia=True)), (close, near)):
        for curve in selection.curves:
            _draw_curve(axes, curve, styles[curve.method], detail=axes is close)
        axes.plot(*_points(chosen[:1]), **_ring(), zorder=5)
        _draw_distances(axes, limits)
        names = {name: _name(f"{text}, %", 60) for name, text in axis_names(comparison.metrics).items()}
        axes.set_xlabel(names["performance"], parse_math=False)
        axes.set_ylabel(names["fairness"], parse_math=False)
        axes.set(xlim=limits[0], ylim=limits[1])
    (left, right), (low, high) = near
    whole.add_patch(Rectangle((left, low), right - left, high - low, fill=False, ec=_GREY, lw=0.6, zorder=6))
    whole.plot(100, 100, marker="*", ms=11, color="#117733", clip_on=False)
    whole.annotate("utopia", (100, 100), (-7, 0), textcoords="offset points", ha="right", va="center")
    whole.set_title("Pareto fronts, on test", loc="left")
    close.set_title("Close-up, with ± one standard deviation", loc="left")
    _legend(figure, keys, columns)
    return figure


def _marks(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "marker": look.marker, "ms": 6.5, "mec": "white", "mew": 0.5}


def _ring() -> dict[str, Any]:
    return {"marker": "o", "ms": 12, "mfc": "none", "mec": "black", "mew": 0.8, "ls": ""}


def _draw_curve(axes: Axes, curve: Curve, look: Look, detail: bool) -> None:
    faint = 0.22 if detail else 0.6
    axes.plot(*_points(curve.front), color=look.colour, marker=look.marker, ms=2, mew=0, lw=0.8, alpha=faint)
    if curve.chosen:
        point = _points([curve.chosen])
        if detail:
            across, up = (np.nan_to_num(_test([curve.chosen], f"{name}_std")) for name in _LINES)
            axes.errorbar(*point, up, across, fmt="none", ecolor=look.colour, lw=0.7, alpha=0.7, zorder=3)
        axes.plot(*point, **_marks(look) | ({} if detail else {"ms": 5.5}), zorder=4)


def _leaders(chosen: Sequence[Setting]) -> list[Setting]:
    """The recommended setting and its rivals, without those so far off that they would flatten the rest."""
    distances = np.nan_to_num(_test(chosen, "dto"), nan=200)
    middle = np.median(distances)
    reach = middle + max(3 * (middle - distances.min()), 1)
    return [chosen[0], *(s for s, distance in zip(chosen, distances, strict=True) if distance <= reach)]


def _limits(settings: Sequence[Setting], whiskers: bool = False, utopia: bool = False) -> Limits:
    def span(name: str) -> tuple[float, float]:
        means, spread = _test(settings, name), whiskers * np.nan_to_num(_test(settings, f"{name}_std"))
        low = np.fmin.reduce(means - spread, initial=100)
        high = 100 if utopia else np.fmax.reduce(means + spread, initial=low)
        margin = max(0.05 * (high - low), 0.2)
        return low - margin, high + margin

    return span("performance"), span("fairness")


def _draw_distances(axes: Axes, limits: Limits) -> None:
    """Lines of equal DTO. The axes have different scales, so they need not look like circles."""
    across, up = np.meshgrid(*(np.linspace(low, min(high, 100), 80) for low, high in limits))
    distances = np.hypot(100 - across, 100 - up)
    levels = [v for v in MaxNLocator(5).tick_values(distances.min(), distances.max()) if v > distances.min()]
    lines = axes.contour(across, up, distances, levels, colors="#cccccc", linewidths=0.5, zorder=1)
    axes.clabel(lines, fmt="DTO %g", fontsize=6, colors="#999999", zorder=1)


def by_strength(curve: Curve) -> list[Setting]:
    """A setting for each strength. Where other options vary too, it is the best of them by dev DTO."""
    ranked = sorted(
        (setting for setting in curve.settings if math.isfinite(setting.label.strength)),
        key=lambda s: (s is curve.chosen, s.eligible, -np.nan_to_num(s.dev["dto"], nan=np.inf)),
    )
    return [setting for _, setting in sorted({s.label.strength: s for s in ranked}.items())]


@mpl.rc_context(_STYLE)
def strengths(comparison: Comparison) -> Figure:
    """A panel for each method that was tried at several strengths."""
    selection = comparison.selection
    swept = [(curve, settings) for curve in selection.curves if len(settings := by_strength(curve)) > 1]
    if not swept:
        raise FairError("No method has more than one strength to plot. Sweep with --trials 2 or more.")
    columns = min(len(swept), 3 if len(swept) in (5, 6, 9) else 4 if len(swept) <= 16 else 5)
    rows = math.ceil(len(swept) / columns)
    figure = Figure((max(_WIDTH * min(columns, 3) / 3, 4.8), 0.6 + 1.65 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, (curve, settings) in zip(panels, swept, strict=False):
        _draw_strengths(axes, curve, settings, selection)
    for axes in panels[len(swept) :]:
        axes.remove()
    figure.supylabel(
        "Test figure, %, with ± one standard deviation" if rows > 1 else "Test figure, %", size=8
    )
    keys = [
        (_name(text, 40), Line2D([], [], color=_LINES[name], marker="o", ms=3))
        for name, text in axis_names(comparison.metrics).items()
    ]
    if selection.baseline:
        keys.append(
            (_name(selection.baseline.label.method, 20), Line2D([], [], color=_GREY, ls="--", lw=0.8))
        )
    keys.append(("chosen on dev", Line2D([], [], color="black", ls=":", lw=0.8)))
    if not all(setting.eligible for _, settings in swept for setting in settings):
        keys.append(("not eligible", Line2D([], [], color=_GREY, marker="x", ms=4, ls="")))
    _legend(figure, keys, 5 if columns > 2 else 3)
    return figure


def _draw_strengths(axes: Axes, curve: Curve, settings: Sequence[Setting], selection: Selection) -> None:
    strength = np.array([setting.label.strength for setting in settings])
    barred = np.array([not setting.eligible for setting in settings])
    for name, colour in _LINES.items():
        means, spread = _test(settings, name), np.nan_to_num(_test(settings, f"{name}_std"))
        dots = {"marker": "o", "ms": 2.5, "markevery": (~barred).tolist()} if len(settings) < 25 else {}
        axes.plot(strength, means, color=colour, lw=1, **dots)
        axes.plot(strength[barred], means[barred], color=colour, marker="x", ms=4, ls="")
        band = means - spread, np.minimum(means + spread, 100)
        axes.fill_between(strength, *band, color=colour, alpha=0.2, lw=0)
        if selection.baseline:
            axes.axhline(100 * selection.baseline.test[name], color=colour, ls="--", lw=0.7, alpha=0.8)
    if curve.chosen:
        axes.axvline(curve.chosen.label.strength, color="black", ls=":", lw=0.8)
    if strength[0] >= 0 and np.median(strength) < strength[-1] / 5:  # They were spaced by ratios.
        if strength[0] > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=strength[1])
        axes.xaxis.get_major_locator().set_params(numticks=4)  # type: ignore[call-arg]
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_title(_name(curve.method, 20), parse_math=False)
    axes.set_xlabel(_name(settings[0].label.strength_name, 22), parse_math=False, size=7, labelpad=1)
