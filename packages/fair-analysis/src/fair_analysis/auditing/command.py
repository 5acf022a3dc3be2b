"""`fair audit`. Its heavy imports wait until it runs, as `fair --help` loads this module."""

from typing import Any

import click

from fair_core.cli import console, print_json


@click.command("audit")
@click.argument("data", metavar="FILE|RUN")
@click.option("--prediction", metavar="COL", help="The predicted class.")
@click.option("--score", metavar="COL", help="Or a score that rises with the positive class.")
@click.option(
    "--threshold",
    metavar="T",
    type=float,
    help="A score of T or more is positive. Default: above the median.",
)
@click.option("--label", metavar="COL", help="The true class. Without it there are no error rates.")
@click.option("--protected", metavar="COL", multiple=True, help="A column of groups. Repeats.")
@click.option("--positive", metavar="VALUE", help="The positive class. 1, true and yes are understood.")
@click.option("--favourable", metavar="VALUE", help="The class that people want. Default: show each.")
@click.option("--cut", metavar="COL=EDGES", multiple=True, help="Bin a column: age=25,40. Repeats.")
@click.option("--weight", metavar="COL", help="A weight for each row.")
@click.option(
    "--min-group",
    metavar="N|P%",
    help="Fewer rows than this stay out of the gaps. Default: 30.",
)
@click.option(
    "--fail-if",
    metavar="TEST",
    multiple=True,
    help="Exit with status 1 if a test such as 'tpr_difference>0.1' holds or is undefined. Repeats.",
)
@click.option("--out", metavar="FILE", multiple=True, help="A report: .html, .md, .csv or .json. Repeats.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")
def command(
    data: str,
    cut: tuple[str, ...],
    fail_if: tuple[str, ...],
    out: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Measure how any model's predictions differ between groups.

    FILE is a table with a row for each prediction. RUN is the folder of a `fair run`.
    """
    from fair_analysis.auditing.api import audit
    from fair_analysis.auditing.checks import Check
    from fair_analysis.auditing.reports import WRITERS
    from fair_analysis.formats import visible
    from fair_analysis.paths import writer_for
    from fair_core.tables import parse_cuts

    for test in fail_if:
        Check.parse(test)
    for path in out:
        writer_for(path, WRITERS, [data])
    given = {name: value for name, value in options.items() if value is not None}
    result = audit(data, cut=parse_cuts(cut), **given)
    for path in out:
        result.save(path)
        click.echo(f"Wrote {visible(path)}", err=True)
    if as_json:
        print_json(result.to_dict())
    else:
        console().print(result)
    failures = result.failures(*fail_if)
    for failure in failures:
        click.echo(f"Failed {visible(failure)}", err=True)
    if failures:
        raise click.exceptions.Exit(1)
