"""Performance and fairness against strength."""

import math
from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from fair_analysis.comparing.plots.style import GREY, STYLE, WIDTH, add_legend, on_test, wrapped
from fair_analysis.comparing.selecting import Curve, Selection, Setting
from fair_analysis.comparing.wording import axis_names
from fair_core import FairError

_LINES = {"performance": "#0077bb", "fairness": "#ee7733"}


def _by_strength(curve: Curve) -> list[Setting]:
    """A setting for each strength. Where other options vary too, it is the best of them by dev DTO."""
    ranked = sorted(
        (setting for setting in curve.settings if math.isfinite(setting.label.strength)),
        key=lambda s: (s is curve.chosen, s.eligible, -np.nan_to_num(s.dev["dto"], nan=np.inf)),
    )
    return [setting for _, setting in sorted({s.label.strength: s for s in ranked}.items())]


@mpl.rc_context(STYLE)
def strengths(selection: Selection, metrics: Mapping[str, str]) -> Figure:
    """A panel for each method that was tried at several strengths."""
    swept = [(curve, settings) for curve in selection.curves if len(settings := _by_strength(curve)) > 1]
    if not swept:
        raise FairError("No method has more than one strength to plot. Sweep with --trials 2 or more.")
    columns = min(len(swept), 3 if len(swept) in (5, 6, 9) else 4 if len(swept) <= 16 else 5)
    rows = math.ceil(len(swept) / columns)
    figure = Figure((max(WIDTH * min(columns, 3) / 3, 4.8), 0.6 + 1.65 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, (curve, settings) in zip(panels, swept, strict=False):
        _draw_strengths(axes, curve, settings, selection)
    for axes in panels[len(swept) :]:
        axes.remove()
    kept = [s for _, settings in swept for s in (*settings, selection.baseline) if s and s.eligible]
    lowest = np.fmin.reduce([*on_test(kept, "performance"), *on_test(kept, "fairness")], initial=100)
    if kept:  # A collapsed model leaves the panel, rather than flatten every curve.
        panels[0].set_ylim(lowest - 0.1 * (101 - lowest), min(panels[0].get_ylim()[1], 101))
    figure.supylabel(
        "Test figure, %, with ± one standard deviation" if rows > 1 else "Test figure, %", size=8
    )
    keys = [
        (wrapped(text, 40), Line2D([], [], color=_LINES[name], marker="o", ms=3))
        for name, text in axis_names(metrics).items()
    ]
    if selection.baseline:
        keys.append(
            (wrapped(selection.baseline.label.method, 20), Line2D([], [], color=GREY, ls="--", lw=0.8))
        )
    keys.append(("chosen on dev", Line2D([], [], color="black", ls=":", lw=0.8)))
    if not all(setting.eligible for _, settings in swept for setting in settings):
        keys.append(("not eligible", Line2D([], [], color=GREY, marker="x", ms=4, ls="")))
    add_legend(figure, keys, 5 if columns > 2 else 3)
    return figure


def _draw_strengths(axes: Axes, curve: Curve, settings: Sequence[Setting], selection: Selection) -> None:
    strength = np.array([setting.label.strength for setting in settings])
    barred = np.array([not setting.eligible for setting in settings])
    for name, colour in _LINES.items():
        means, spread = on_test(settings, name), np.nan_to_num(on_test(settings, f"{name}_std"))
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
    axes.set_title(wrapped(curve.method, 20), parse_math=False)
    axes.set_xlabel(wrapped(settings[0].label.strength_name, 22), parse_math=False, size=7, labelpad=1)
