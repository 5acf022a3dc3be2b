"""Audits of any model's predictions. Nothing here imports torch.

Data moves one way: `arguments` and `decisions` read the rows, `attribute` measures them, `findings` puts
the figures into words, and `result` holds both for `terminal` and `reports` to show.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
