"""`fair run`."""

import os
import re
import time
from pathlib import Path
from typing import Any

import click

from fair_core.cli.options import run_options, run_settings
from fair_core.cli.output import print_json


@click.command("run")
@run_options
@click.option("--out", metavar="DIR", help="A new folder for the run. Default: one under runs/.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(out: str | None, as_json: bool, **options: Any) -> None:
    """Train a classifier, with any debiasing methods, and report its fairness."""
    from fair_core.api import run
    from fair_core.cli.summary import print_summary

    result = run(**run_settings(**options), out=out)
    if out is None:
        name = f"{re.sub(r'[^a-z0-9+-]', '_', result.title)[:100]}-{time.strftime('%Y%m%d-%H%M%S')}"
        result.save(Path("runs", f"{name}-{os.urandom(2).hex()}"))
    if as_json:
        print_json(
            {"run": str(result.folder), "selected": result.selected, "dev": result.dev, "test": result.test}
        )
    else:
        print_summary(result)
