"""`fair sweep`."""

from typing import Any

import click

from fair_core.cli import run_options, run_settings


@click.command("sweep")
@run_options
@click.option(
    "--try",
    "tries",
    metavar="METHOD[+METHOD]",
    multiple=True,
    help="A method, a combination (bteo+adv, trees+thresholds) or all. Repeats.",
)
@click.option("--trials", type=int, metavar="N", help="Strengths from each method's range. Default: 5.")
@click.option("--seeds", type=int, metavar="N", help="Runs of each setting. Default: 3.")
@click.option(
    "--grid", metavar="KEY=V1,V2", multiple=True, help="Values to try: adv.strength=0.1,1. Repeats."
)
@click.option("--jobs", type=int, metavar="N", help="Trials at once. Default: one a core, or one a GPU.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster.")
@click.option(
    "--out", metavar="DIR", required=True, help="The study's folder: a new one, or one to go on with."
)
def command(tries: tuple[str, ...], grid: tuple[str, ...], **options: Any) -> None:
    """Train methods at several strengths, and say which to use and what it costs."""
    from fair_analysis.sweeping.api import sweep
    from fair_analysis.sweeping.request import parse_grid

    study = sweep(tries=tries or None, grid=parse_grid(grid) or None, fork=True, **run_settings(**options))
    comparison, report = study.compare(), study.folder / "report.html"
    comparison.show()
    comparison.save(report)
    click.echo(f"The report is in {report}.")
