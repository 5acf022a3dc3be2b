"""Measure a classifier's unfairness and reduce it. `__init__.pyi` lists the exports, which load lazily."""

import os

import lazy_loader

# By default torch's idle threads spin for milliseconds, and on a busy machine training then takes seven times
# as long. A shorter spin costs an idle machine nothing. It is read when torch is imported.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
