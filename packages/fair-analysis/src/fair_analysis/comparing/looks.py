"""Each method's colour and marker, the same in the plots and in the report."""

from typing import NamedTuple

from fair_analysis.comparing.selecting import Selection

# Paul Tol's and Okabe and Ito's colours, which colour-blind readers can tell apart. As 9 and 7 share no
# factor, 63 methods look different.
_COLOURS = ("#0077bb", "#ee7733", "#009988", "#cc3311", "#882255", "#33bbee", "#999933", "#ee3377", "#332288")
_MARKERS = (
    ("o", "circle", "●"),
    ("s", "square", "■"),
    ("^", "triangle-up", "▲"),
    ("D", "diamond", "◆"),
    ("v", "triangle-down", "▼"),
    ("P", "cross", "✚"),
    ("X", "x", "✖"),
)


class Look(NamedTuple):
    colour: str
    marker: str  # matplotlib's.
    symbol: str  # plotly's.
    glyph: str


def looks(selection: Selection) -> dict[str, Look]:
    """Given out by name and not by rank, so that a method keeps its look under another rule."""
    others = sorted(curve.method for curve in selection.curves if curve.method != selection.standard)
    found = {
        method: Look(_COLOURS[n % len(_COLOURS)], *_MARKERS[n % len(_MARKERS)])
        for n, method in enumerate(others)
    }
    return found | ({selection.standard: Look("#000000", *_MARKERS[0])} if selection.standard else {})
