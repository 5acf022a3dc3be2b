"""What a command plugin needs to look and behave like the core's commands. Importing it is cheap."""

from fair_core.cli.garbage import collect_garbage_rarely
from fair_core.cli.options import run_options, run_settings
from fair_core.cli.output import console, figure, print_json, text_table

__all__ = [
    "collect_garbage_rarely",
    "console",
    "figure",
    "print_json",
    "run_options",
    "run_settings",
    "text_table",
]
