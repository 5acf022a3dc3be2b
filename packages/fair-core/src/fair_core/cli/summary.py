"""A run's result, for a person to read."""

from collections.abc import Sequence

import numpy as np
from rich.table import Table

from fair_core.cli.output import console, figure, text_table
from fair_core.errors import listing
from fair_core.metrics import Counts, group_rates, undefined_cells
from fair_core.runs.run import Run

_MOST_COLUMNS = 4  # Of classes. With more, those with the widest gaps are shown.


def print_summary(run: Run) -> None:
    out, metrics = console(), run.config["metrics"]
    chosen = ", ".join(
        name if stage == "train" else f"{stage}: {name}" for stage, name in run.selected.items()
    )
    keys = ("performance", "fairness", "dto", metrics["fairness"])
    header = ["", "rows", f"performance ({metrics['performance']})", "fairness", "DTO", metrics["fairness"]]
    rows = [
        [split, f"{run.record['rows'][split]:,}", *(figure(figures[key]) for key in keys)]
        for split, figures in (("dev", run.dev), ("test", run.test))
    ]
    out.print(text_table(f"{run.title} (selected on dev: {chosen})", header, rows))
    for attribute, (counts, groups) in run.test_counts.items():
        out.print(_group_table(attribute, counts, run.classes, groups))
        if undefined := undefined_cells(counts, run.classes, groups):
            cells = listing((f"{name} in {group}" for name, group in undefined), 6)
            out.print(f"No test rows, so left out of the gap: {cells}.\n")
    if run.record["with_group"]:
        out.print("This model reads each row's group when it predicts.")
    out.print(f"Saved in {run.folder}", soft_wrap=True)


def _group_table(attribute: str, counts: Counts, classes: Sequence[str], groups: Sequence[str]) -> Table:
    widest = np.argsort(-np.nan_to_num(counts.spread("tpr"), nan=-1), kind="stable")[:_MOST_COLUMNS]
    shown = [classes[c] for c in sorted(widest)]
    rows, marked = [], False
    for group, frame in group_rates(counts, classes, groups).groupby("group", sort=False, dropna=False):
        known, cells = isinstance(group, str), frame.set_index("class").loc[shown]
        small = (~cells["compared"] & (cells["count"] > 0) & known).tolist()
        recalls = [
            figure(rate) + ("*" if mark else " ") for rate, mark in zip(cells["tpr"], small, strict=True)
        ]
        size, accuracy = cells["group_count"].iloc[0], cells["accuracy"].iloc[0]
        rows.append([str(group) if known else "(unknown)", f"{size:,}", figure(accuracy), *recalls])
        marked |= any(small)
    title = f"Test rows by {attribute} (TPR gap {figure(float(counts.gap('tpr')))})"
    table = text_table(title, ["group", "rows", "accuracy", *(f"TPR {name} " for name in shown)], rows)
    remarks = ["* Too few rows to enter the gap."] * marked
    remarks += [f"Of {len(classes)} classes, those with the widest gaps are shown."] * (
        len(shown) < len(classes)
    )
    table.caption, table.caption_justify = " ".join(remarks) or None, "left"
    return table
