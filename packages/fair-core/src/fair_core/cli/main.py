"""The `fair` command. Its subcommands are plugins, imported only when they are named or listed."""

import io
import logging
import sys
from typing import Any

import click

from fair_core.cli.garbage import collect_garbage_rarely
from fair_core.errors import FairError
from fair_core.registry import load_plugin, missing_torch, plugin_names


class Mistake(click.ClickException):
    exit_code = 2


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from fair_core.messages import stderr

        stderr.print(f"Note: {record.getMessage()}", style="yellow", soft_wrap=True)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return plugin_names("command")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        try:
            return load_plugin("command", cmd_name)
        except FairError as error:
            message = str(error)

        # A broken command still has its line in --help, and fails only when it is run.
        def fail(arguments: tuple[str, ...]) -> None:
            raise Mistake(message)

        return click.Command(
            cmd_name,
            context_settings={"ignore_unknown_options": True},
            callback=fail,
            params=[click.Argument(["arguments"], nargs=-1)],
            help="(Cannot be loaded. Run it to see why.)",
            add_help_option=False,
        )

    def invoke(self, ctx: click.Context) -> Any:
        collect_garbage_rarely()
        logger, handler = logging.getLogger("fair"), _Notes()
        logger.addHandler(handler)
        try:
            return super().invoke(ctx)
        except FairError as error:
            raise Mistake(str(error)) from error
        except ModuleNotFoundError as error:
            if error.name != "torch":
                raise
            raise Mistake(str(missing_torch())) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Whatever was finished is kept.", err=True)
            ctx.exit(130)
        finally:
            logger.removeHandler(handler)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="fair-core", prog_name="fair")
def main() -> None:
    """Measure a classifier's unfairness, reduce it, and see what that costs."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows could not otherwise carry × or ≥.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
