"""Cells of a label that are slips rather than classes, such as that of a "Total" row."""

import numpy as np

from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.tables.categories import Categories
from fair_core.tables.columns import count
from fair_core.tables.table import Table

_FEW, _MANY = 2, 100  # Rows of the class, and of the table.


def check_stray_classes(table: Table, name: str, labels: Categories) -> None:
    """Say where the classes of a row or two are. Raise if the label has two classes but for them."""
    sizes = np.array(count(labels.codes, len(labels.names)))
    strays = np.flatnonzero(sizes <= _FEW)
    if sizes.sum() < _MANY or not len(strays):
        return
    places = [
        f"{labels.names[code][:60]!r} at "
        + " and ".join(table.where(int(row)) for row in np.flatnonzero(labels.codes == code))
        for code in strays[:3]
    ]
    found = "; ".join(places) + (f"; and {len(strays) - 3:,} more" if len(strays) > 3 else "")
    usual = [repr(labels.names[code]) for code in np.flatnonzero(sizes > _FEW)]
    if len(usual) == 2:
        raise FairError(
            f"The label {name!r} has the two classes {listing(usual)}, but for {found}. "
            "Mend or remove such rows, or leave their label empty."
        )
    note(f"The label {name!r} has classes of only a row or two: {found}. Check that they are no slips.")
