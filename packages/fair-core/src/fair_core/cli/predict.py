"""`fair predict`."""

from pathlib import Path

import click

from fair_core.errors import FairError


@click.command("predict")
@click.argument("run")
@click.option("--data", metavar="FILE", required=True, help="The rows to predict. They need no labels.")
@click.option("--out", metavar="FILE", required=True, help="The file to write. Its extension is its format.")
def command(run: str, data: str, out: str) -> None:
    """Write a table's rows with a stored run's predictions."""
    from fair_core.runs.run import load

    stored = load(run)
    if Path(out).resolve().parent == Path(run).resolve() and Path(out).name in stored.record["files"]:
        raise FairError(f"{out} is part of the run. Choose another --out.")
    if Path(out).resolve() == Path(data).resolve():
        raise FairError(f"{out} is the input, which would be replaced. Choose another --out.")
    click.echo(f"Wrote {stored.predict_to(data, out):,} rows to {out}", err=True)
