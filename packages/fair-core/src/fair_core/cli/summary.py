"""A run's result, for a person to read."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.table import Table

from fair_core.cli.output import console, figure, text_table
from fair_core.errors import listing
from fair_core.metrics import Counts, rate_of, undefined_cells
from fair_core.metrics.builtin import Accuracy
from fair_core.runs.run import Run

_MOST_COLUMNS = 4  # Of classes. With more, those with the widest gaps are shown.
_RATE_NAMES = {"tpr": "TPR", "fpr": "FPR", "ppv": "PPV", "npv": "NPV", "positive_rate": "selection rate"}


def print_summary(run: Run) -> None:
    out, metric = console(), run.config["metrics"]["fairness"]
    out.print(_figures_table(run))
    for attribute, (counts, groups) in run.test_counts.items():
        out.print(_group_table(attribute, counts, run.classes, groups, metric))
        if undefined := undefined_cells(counts, run.classes, groups, rate_of(metric)):
            cells = listing((f"{name} in {group}" for name, group in undefined), 6)
            out.print(f"No test rows, so left out of the gap: {cells}.\n")
    for remark in (*run.record["remarks"], *_after_training(run)):
        out.print(remark)
    if run.record["with_group"]:
        out.print("This model reads each row's group when it predicts.")
    out.print(f"Saved in {run.folder}", soft_wrap=True)


def _after_training(run: Run) -> Iterator[str]:
    """What post-processing did to each group. A gap also closes where one group loses and none gains."""
    history = run.history
    applied = [stage for stage in history.path if stage not in ("train", *history.idle)]
    if history.idle and "recipe" not in run.record and not run.config["select"]["pin"]:
        yield history.idle_remark()
    if not applied or (run.positive is None and len(run.classes) > 2):
        return
    outcome = run.classes.index(run.positive or run.classes[-1])
    counts = Counts(history.counts("test", [history.names.index(run.selected["train"]), history.selected]))
    before, after = counts.rate("positive_rate")[..., outcome]
    sizes, groups = counts.group_sizes[0, :-1], run.record["groups"]
    largest_first = [g for g in np.argsort(-sizes, kind="stable") if sizes[g]]
    if moves := listing(
        (f"from {before[g]:.1%} to {after[g]:.1%} for {groups[g]}" for g in largest_first), 6
    ):
        yield f"On test, {'+'.join(applied)} moved the share that is given {run.classes[outcome]} {moves}."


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


def _group_table(
    attribute: str, counts: Counts, classes: Sequence[str], groups: Sequence[str], metric: str
) -> Table:
    """The rates that `metric` compares, and the share of each group that is given the positive class."""
    rate, remarks = rate_of(metric), []
    form = "difference" if metric.endswith("_difference") else "gap"
    if form == "difference" and counts.positive is not None:
        shown = [counts.positive]
    else:
        shown = sorted(np.argsort(-np.nan_to_num(counts.spread(rate), nan=-1), kind="stable")[:_MOST_COLUMNS])
        if len(shown) < len(classes):
            remarks.append(f"Of {len(classes)} classes, those with the widest gaps are shown.")
    columns = {"rows": [f"{size:,}" for size in counts.group_sizes]}
    columns["accuracy"] = [figure(value) for value in Accuracy().compute(counts.by_group())]
    rates = counts.rate(rate)
    small = np.pad(~counts.compared(rate), ((0, 1), (0, 0))) & ~np.isnan(rates)
    for c in shown:
        marks = np.where(small[:, c], "*", " ")
        columns[f"{_RATE_NAMES[rate]} {classes[c]} "] = [
            figure(value) + mark for value, mark in zip(rates[:, c], marks, strict=True)
        ]
    if counts.positive is not None and rate != "positive_rate":
        given = counts.rate("positive_rate")[:, counts.positive]
        columns[f"{_RATE_NAMES['positive_rate']} {classes[counts.positive]}"] = list(map(figure, given))
    if small[:, shown].any():
        remarks.insert(0, "* Too few rows to enter the gap.")
    lines = zip([*groups, "(unknown)"], *columns.values(), strict=True)
    rows = [list(line) for line, size in zip(lines, counts.group_sizes, strict=True) if size]
    value = counts.difference(rate) if form == "difference" else counts.gap(rate)
    title = f"Test rows by {attribute} ({_RATE_NAMES[rate]} {form} {figure(float(value))})"
    return _captioned(text_table(title, ["group", *columns], rows), remarks)


def _captioned(table: Table, remarks: list[str]) -> Table:
    table.caption, table.caption_justify = " ".join(remarks) or None, "left"
    return table
