"""The trade-off: the dev Pareto fronts at their test figures, the utopia point, and a close-up."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from fair_analysis.comparing.looks import Look, looks
from fair_analysis.comparing.plots.style import GREY, STYLE, WIDTH, add_legend, on_test, wrapped
from fair_analysis.comparing.selecting import Curve, Selection, Setting
from fair_analysis.comparing.trials import AXES
from fair_analysis.comparing.wording import axis_names

_MOST_NAMED = 10  # Methods in the close-up.
_RING: Any = {"marker": "o", "ms": 12, "mfc": "none", "mec": "black", "mew": 0.8, "ls": ""}
# Where a name may stand, as a direction from its point and a distance in points. The first is liked best.
_PLACES = [
    (across, up, distance)
    for distance in (4, 11, 20, 30)
    for across, up in ((1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1))
]


@mpl.rc_context(STYLE)
def tradeoff(selection: Selection, metrics: Mapping[str, str]) -> Figure:
    curves, styles = selection.curves, looks(selection)
    keys = [(wrapped(c.method, 28), Line2D([], [], **_marks(styles[c.method]), lw=0.9)) for c in curves]
    keys.append(("best on dev", Line2D([], [], **_RING)))
    longest = max(len(line) for name, _ in keys for line in name.split("\n"))
    columns = max(1, min(len(keys), 6, int(WIDTH / (0.5 + 0.057 * longest))))
    lines = math.ceil(sum(name.count("\n") + 1 for name, _ in keys) / columns)
    figure = Figure((WIDTH, 3.5 + 0.17 * lines), layout="constrained")
    whole, close = figure.subplots(1, 2)

    chosen = [curve.chosen for curve in curves if curve.chosen]
    leaders = _leaders(chosen)
    # Where marks coincide, Standard's is on top, and then the best.
    layers = sorted(curves, key=lambda curve: curve.method != selection.standard)[::-1]
    near = _box(leaders, whiskers=True)
    everything = _box([*chosen, *(setting for curve in curves for setting in curve.front)], utopia=True)
    for axes, box in ((whole, Bbox.union([everything, near.expanded(1.02, 1.02)])), (close, near)):
        axes.set(xlim=box.intervalx, ylim=box.intervaly)
        axes.locator_params(nbins=7, steps=[1, 2, 5, 10])
        for curve in layers:
            if axes is whole or curve.chosen in leaders:
                _draw_curve(axes, curve, styles[curve.method], detail=axes is close)
        axes.plot(*_points(chosen[:1]).T, **_RING, zorder=5)
        _draw_distances(axes, box)
        for label, text in zip((axes.set_xlabel, axes.set_ylabel), axis_names(metrics).values(), strict=True):
            label(wrapped(f"{text}, %", 60), parse_math=False)
    whole.add_patch(Rectangle((near.x0, near.y0), near.width, near.height, fill=False, ec=GREY, lw=0.6))
    whole.plot(100, 100, marker="*", ms=11, color="#117733", clip_on=False)
    whole.annotate("utopia", (100, 100), (-7, 0), textcoords="offset points", ha="right", va="center")
    whole.set_title("Pareto fronts and chosen settings, on test", loc="left")
    deviations = ", ± 1 s.d." if any(len(s.models) > 1 for s in leaders) else ""
    close.set_title(f"The best on dev, close up{deviations}", loc="left")
    add_legend(figure, keys, columns)
    figure.draw_without_rendering()  # The names are placed by their size on the finished axes.
    _name_points(close, leaders)
    return figure


def _points(settings: Sequence[Setting]) -> np.ndarray:
    return np.stack([on_test(settings, name) for name in AXES], 1)


def _marks(look: Look, size: float = 6.5) -> dict[str, Any]:
    return {"color": look.colour, "marker": look.marker, "ms": size, "mec": "white", "mew": 0.5}


def _draw_curve(axes: Axes, curve: Curve, look: Look, detail: bool) -> None:
    faint = 0.2 if detail else 0.6
    axes.plot(
        *_points(curve.front).T, color=look.colour, marker=look.marker, ms=2, mew=0, lw=0.8, alpha=faint
    )
    if curve.chosen:
        x, y = _points([curve.chosen]).T
        if detail:
            across, up = (np.nan_to_num(on_test([curve.chosen], f"{name}_std")) for name in AXES)
            axes.errorbar(x, y, up, across, fmt="none", ecolor=look.colour, lw=0.7, alpha=0.7, zorder=3)
        axes.plot(x, y, **_marks(look, 6.5 if detail else 5.5), zorder=4)


def _leaders(chosen: Sequence[Setting]) -> list[Setting]:
    """The best on dev, without those so far off that they would flatten the rest."""
    best = chosen[:_MOST_NAMED]
    distances = np.nan_to_num(on_test(best, "dto"), nan=200)
    middle = np.median(distances)
    reach = middle + max(3 * (middle - distances.min()), 2)
    return [s for s, distance in zip(best, distances, strict=True) if s is best[0] or distance <= reach]


def _box(settings: Sequence[Setting], whiskers: bool = False, utopia: bool = False) -> Bbox:
    def span(name: str) -> tuple[float, float]:
        means, spread = on_test(settings, name), whiskers * np.nan_to_num(on_test(settings, f"{name}_std"))
        low = np.fmin.reduce(means - spread, initial=100)
        high = 100 if utopia else min(np.fmax.reduce(means + spread, initial=low), 100)
        margin = max((0.08 if whiskers else 0.04) * (high - low), 0.2)
        return low - margin, high + margin

    return Bbox(np.array([span(name) for name in AXES]).T)


def _draw_distances(axes: Axes, box: Bbox) -> None:
    """Arcs of equal DTO, each named at its lower end. The scales differ, so they need not look round."""
    nearest, furthest = (math.hypot(*np.maximum(100 - corner, 0)) for corner in box.get_points()[::-1])
    for distance in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(nearest, furthest):
        angles = np.linspace(0, math.pi / 2, 4000)
        across, up = 100 - distance * np.cos(angles), 100 - distance * np.sin(angles)
        inside = (across >= box.x0) & (across <= box.x1) & (up >= box.y0) & (up <= box.y1)
        across, up = across[inside], up[inside]
        if distance > 0 and len(up) and max(np.ptp(across) / box.width, np.ptp(up) / box.height) > 0.2:
            axes.plot(across, up, color="#d0d0d0", lw=0.5, zorder=1)
            name = {"ha": "right", "va": "bottom", "size": 6, "color": "#8a8a8a", "zorder": 1}
            axes.text(across[-1], up[-1], f"DTO {distance:g}", name, in_layout=False, clip_on=True)


def _name_points(axes: Axes, settings: Sequence[Setting]) -> None:
    """Put each name in the first place where it covers no point or other name, or else covers least."""
    pixels = axes.figure.dpi / 72
    placed = [(s, p) for s, p in zip(settings, _points(settings), strict=True) if np.isfinite(p).all()]
    taken = [Bbox([at, at]).padded(4 * pixels) for at in (axes.transData.transform(p) for _, p in placed)]
    taken += [text.get_window_extent() for text in axes.texts]
    for setting, point in placed:
        name = axes.text(0, 0, wrapped(setting.label.method, 22), size=7, parse_math=False)
        text, size = name.get_text(), np.array(name.get_window_extent().size)
        name.remove()
        centre, boxes = axes.transData.transform(point), []
        for *direction, distance in _PLACES:
            gap = (distance + 2 * (0 in direction) + 1.5 * (setting is settings[0])) * pixels
            middle = centre + np.array(direction) * (gap + size / 2)
            boxes.append(Bbox([middle - size / 2, middle + size / 2]))
        covered = [sum(_shared(b, t) for t in taken) + size.prod() - _shared(b, axes.bbox) for b in boxes]
        best = int(np.argmin(np.round(covered)))
        taken.append(boxes[best].padded(pixels))
        leader = {"arrowstyle": "-", "lw": 0.4, "color": GREY, "shrinkA": 0, "shrinkB": 3}
        axes.annotate(
            text,
            tuple(point),
            tuple((boxes[best].min - centre) / pixels),
            textcoords="offset points",
            arrowprops=leader if _PLACES[best][2] > _PLACES[0][2] else None,
            path_effects=[withStroke(linewidth=1.5, foreground="white")],
            va="bottom",
            size=7,
            zorder=6,
            parse_math=False,
            in_layout=False,
        )


def _shared(one: Bbox, other: Bbox) -> float:
    overlap = Bbox.intersection(one, other)
    return 0 if overlap is None else overlap.width * overlap.height
