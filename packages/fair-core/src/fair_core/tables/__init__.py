"""The one reader and writer of tables. Cells are kept as they came; `Table`'s accessors give them a type."""

from fair_core.tables.categories import Categories, intersect, positive_class
from fair_core.tables.measurements import parse_cuts, refuse_measurement
from fair_core.tables.reading import Source, read_chunks, read_table
from fair_core.tables.strays import check_stray_classes
from fair_core.tables.table import Table, concat
from fair_core.tables.writing import TableWriter, spreadsheet_text

__all__ = [
    "Categories",
    "Source",
    "Table",
    "TableWriter",
    "check_stray_classes",
    "concat",
    "intersect",
    "parse_cuts",
    "positive_class",
    "read_chunks",
    "read_table",
    "refuse_measurement",
    "spreadsheet_text",
]
