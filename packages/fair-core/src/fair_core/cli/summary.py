"""A run's result, for a person to read."""

from collections.abc import Sequence

import numpy as np
from rich.table import Table

from fair_core.cli.output import console, figure, text_table
from fair_core.errors import listing
from fair_core.metrics import Counts, group_rates, undefined_cells
from fair_core.runs.run import Run
from fair_core.selection import too_few_rows

_MOST_COLUMNS = 4  # Of classes. With more, those with the widest gaps are shown.


def print_summary(run: Run) -> None:
    out = console()
    out.print(_figures_table(run))
    for attribute, (counts, groups) in run.test_counts.items():
        out.print(_group_table(attribute, counts, run.classes, groups))
        if undefined := undefined_cells(counts, run.classes, groups):
            cells = listing((f"{name} in {group}" for name, group in undefined), 6)
            out.print(f"No test rows, so left out of the gap: {cells}.\n")
    for remark in run.record["remarks"]:
        out.print(remark)
    if run.record["with_group"]:
        out.print("This model reads each row's group when it predicts.")
    out.print(f"Saved in {run.folder}", soft_wrap=True)


def _figures_table(run: Run) -> Table:
    performance, gap = run.config["metrics"]["performance"], run.config["metrics"]["fairness"]
    header = ["", "rows", f"performance ({performance})", "fairness", "DTO", gap]
    crossed = run.config["train"]["folds"]
    rows = []
    for split, metrics in (("dev", run.dev), ("test", run.test)):
        name = "train+dev*" if crossed and split == "dev" else split
        figures = [figure(metrics[key]) for key in ("performance", "fairness", "dto", gap)]
        rows.append([name, f"{run.record['rows'][split]:,}", *figures])
    chosen = [name if stage == "train" else f"{stage}: {name}" for stage, name in run.selected.items()]
    table = text_table(f"{run.title} (selected on dev: {', '.join(chosen)})", header, rows)
    return _captioned(table, ["* Out of fold. These rows served as dev."] if crossed else [])


def _group_table(attribute: str, counts: Counts, classes: Sequence[str], groups: Sequence[str]) -> Table:
    widest = np.argsort(-np.nan_to_num(counts.spread("tpr"), nan=-1), kind="stable")[:_MOST_COLUMNS]
    shown = [classes[c] for c in sorted(widest)]
    rows, marked = [], False
    for group, frame in group_rates(counts, classes, groups).groupby("group", sort=False, dropna=False):
        known, cells = isinstance(group, str), frame.set_index("class").loc[shown]
        size, accuracy = cells["group_count"].iloc[0], cells["accuracy"].iloc[0]
        row = [str(group) if known else "(unknown)", f"{size:,}", figure(accuracy)]
        for rate, count, compared in zip(cells["tpr"], cells["count"], cells["compared"], strict=True):
            small = known and count > 0 and not compared
            row.append(figure(rate) + ("*" if small else " "))
            marked |= small
        rows.append(row)
    remarks = []
    if marked:
        remarks.append("* Too few rows to enter the gap.")
    if fewest := too_few_rows(counts, "tpr"):
        remarks.append(f"With a rate over only {fewest} of the rows, much of the gap may be chance.")
    if len(shown) < len(classes):
        remarks.append(f"Of {len(classes)} classes, those with the widest gaps are shown.")
    title = f"Test rows by {attribute} (TPR gap {figure(float(counts.gap('tpr')))})"
    header = ["group", "rows", "accuracy", *(f"TPR {name} " for name in shown)]
    return _captioned(text_table(title, header, rows), remarks)


def _captioned(table: Table, remarks: list[str]) -> Table:
    table.caption, table.caption_justify = " ".join(remarks) or None, "left"
    return table
