"""The options that describe a run, shared by `fair run` and the commands that run many."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

# None of these has a default, which would override the config file.
_OPTIONS = (
    click.argument("config", required=False, metavar="[CONFIG.yaml]"),
    click.option(
        "--data", metavar="FILE|NAME", help="A table, or a dataset's name. Default: a synthetic demo."
    ),
    click.option("--dev", metavar="FILE", help="The dev rows, where --data holds only the train rows."),
    click.option("--test", metavar="FILE", help="The test rows."),
    click.option("--label", metavar="COL", help="The column to predict."),
    click.option("--protected", metavar="COL", multiple=True, help="A column of groups. Repeats."),
    click.option(
        "--input", "inputs", metavar="COL", multiple=True, help="An input. Repeats. Default: the rest."
    ),
    click.option("--ignore", metavar="COL", multiple=True, help="A column that is no input. Repeats."),
    click.option(
        "--cut", metavar="COL=EDGES", multiple=True, help="Bin a label or protected column: age=25,40."
    ),
    click.option("--unit", metavar="COL", help="Keep the rows that share this value in one split."),
    click.option("--score", metavar="COL", help="Repair these scores of another model, and train none."),
    click.option("--positive", metavar="VALUE", help="The positive class."),
    click.option("--method", "methods", metavar="NAME", multiple=True, help="A debiasing method. Repeats."),
    click.option("--backbone", metavar="NAME", help="What turns inputs into vectors. Default: table."),
    click.option(
        "--performance", metavar="METRIC", help="Default: accuracy, or balanced_accuracy if lopsided."
    ),
    click.option("--fairness", metavar="METRIC", help="Default: tpr_gap."),
    click.option(
        "--threshold", metavar="T", help="For two classes: 0.3, or tpr=0.9 or rate=0.2 fitted on dev."
    ),
    click.option("--set", metavar="KEY=VALUE", multiple=True, help="Any key of the config: train.epochs=20."),
    click.option("--seed", type=int, metavar="N", help="Seeds the training. It never moves the splits."),
)


def run_options(command: Command) -> Command:
    """Add the options to a Click command. Pass their values on to `run_settings`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def run_settings(**values: Any) -> dict[str, Any]:
    """The values of `run_options`, as keyword arguments for `fair_core.run` or `gather_settings`."""
    from fair_core.config.text import parse_assignment
    from fair_core.tables import parse_cuts

    given = {name: value for name, value in values.items() if value is not None and value != ()}
    if "cut" in given:
        given["cut"] = parse_cuts(given["cut"])
    if "set" in given:
        given["set"] = dict(map(parse_assignment, given["set"]))
    return given
