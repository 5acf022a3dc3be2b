"""`fair cache`: show or clear the vectors that frozen backbones have stored."""

import click

from fair_core.cli.output import console, print_json, text_table


@click.command("cache")
@click.argument("model", required=False)
@click.option("--clear", is_flag=True, help="Delete what is shown. The next run computes it again.")
@click.option("--json", "as_json", is_flag=True, help="Print the entries as JSON.")
def command(model: str | None, clear: bool, as_json: bool) -> None:
    """Show or clear the cached vectors.

    With MODEL, only that model's. Without it, the checkpoints of unfinished fine-tuning too.
    """
    from rich.filesize import decimal

    from fair_core.encoding.cache import cache_entries
    from fair_core.files import cache_folder

    entries, folder = cache_entries(model), cache_folder("")
    if clear:
        for entry in entries:
            entry.remove()
    size = decimal(sum(entry.size for entry in entries))
    if as_json:
        print_json(
            [
                {
                    "model": e.model,
                    "rows": e.rows,
                    "bytes": e.size,
                    "settings": e.settings,
                    "path": str(e.path),
                }
                for e in entries
            ]
        )
    elif not entries:
        click.echo(f"There are no vectors in {folder}.")
    elif clear:
        click.echo(f"Deleted {size} from {folder}.")
    else:
        rows = ((e.title, e.describe(), f"{e.rows:,}", decimal(e.size)) for e in entries)
        console().print(text_table("Cache", ("model", "settings", "rows", "size"), rows, left=2))
        click.echo(f"{size} in {folder}. `fair cache --clear` deletes them.")
