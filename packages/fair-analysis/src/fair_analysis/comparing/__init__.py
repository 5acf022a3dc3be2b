"""Comparisons of stored runs. Nothing here trains, or imports torch.

Data moves one way: `sources` finds the runs and tables, `stored` and `tabulated` turn them into `trials`,
`selecting` chooses among those on dev, and `result` holds the choice for `wording` and `reports` to show.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
