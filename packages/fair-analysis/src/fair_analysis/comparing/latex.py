"""The table for a paper. It needs only booktabs, and compiles whatever the names hold."""

from __future__ import annotations

import re
import unicodedata
from typing import TYPE_CHECKING

from fair_analysis.comparing.tables import HEADER, cells
from fair_analysis.comparing.wording import caption
from fair_analysis.formats import visible

if TYPE_CHECKING:
    from fair_analysis.comparing.result import Comparison

_SPECIAL = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    # Braces keep these from forming a ligature, or an argument of the row before.
    **{sign: f"{{{sign}}}" for sign in "-[]*'`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "λ": r"$\lambda$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "ß": r"\ss{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def _character(character: str) -> str:
    if character in _SPECIAL or character.isascii():
        return _SPECIAL.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and marks in _ACCENTS:
        return f"\\{_ACCENTS[marks]}{{{letter}}}"
    return f"{{[U+{ord(character):04X}]}}"  # pdfLaTeX stops at a character that it has no font for.


def latex_text(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", visible(text))))


def _breakable(text: str) -> str:
    parts = map(latex_text, re.split(r"(?<=[_=])", text))
    return r"\raggedright\scriptsize " + r"\allowbreak{}".join(parts)


def to_latex(comparison: Comparison) -> str:
    rows = [
        [latex_text(method), _breakable(setting), *map(latex_text, figures)]
        for method, setting, *figures in cells(comparison)
    ]
    header, *body = (" & ".join(row) + r" \\" for row in (map(latex_text, HEADER), *rows))
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {visible(note)}" for note in comparison.notes),
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        r"\begin{tabular}{@{}lp{0.205\linewidth}rrrrr@{}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{latex_text(caption(comparison))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
