"""Audits of any model's predictions. Nothing here imports torch.

Data moves one way: `arguments` and `reading` turn the rows into `decisions`, `measuring` gives the figures of
each `attribute`, `findings` puts them into words, and `result` holds both for `terminal` and `reports`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
