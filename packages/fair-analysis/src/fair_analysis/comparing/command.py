"""`fair compare`. Its heavy imports wait until it runs, as `fair --help` loads this module."""

from typing import Any

import click

from fair_core.cli import print_json


@click.command("compare")
@click.argument("sources", metavar="DIR|CSV...", nargs=-1, required=True)
@click.option(
    "--select",
    metavar="RULE",
    help="dto, performance, fairness, pareto or another installed rule. Default: the runs' own, or dto.",
)
@click.option("--min-performance", metavar="X", type=float, help="The lowest dev performance, such as 0.8.")
@click.option("--min-fairness", metavar="X", type=float, help="The lowest dev fairness, such as 0.95.")
@click.option("--performance", metavar="METRIC", help="Such as macro_f1. Default: the runs' own.")
@click.option("--fairness", metavar="METRIC", help="Such as positive_rate_gap. Default: the runs' own.")
@click.option(
    "--out",
    metavar="FILE",
    multiple=True,
    help="A table (.md, .csv, .tex, .json), the trade-off plot (.png, .pdf, .svg), the plot against strength "
    "(strength.png), the report (.html) or the config to deploy (.yaml). Repeats.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def command(sources: tuple[str, ...], out: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Choose among stored runs on dev, and show what each method gains and costs.

    DIR is a study, a run or a folder of runs. CSV is a table of results, with a row for each run.
    """
    from fair_analysis.comparing.api import compare
    from fair_analysis.comparing.reports import WRITERS
    from fair_analysis.formats import visible
    from fair_analysis.paths import writer_for

    for path in out:
        writer_for(path, WRITERS, sources)
    comparison = compare(*sources, **options)
    for path in out:
        comparison.save(path)
        click.echo(f"Wrote {visible(path)}", err=True)
    if as_json:
        print_json(comparison.to_records())
    else:
        comparison.show()
