"""Sweeps: many runs on one dataset, kept in a folder that can be resumed and extended.

Data moves one way: `request` reads the arguments, `grid` turns them into configs, `trial` names each by what
it depends on, `folder` says which are still to do, and `dispatch` has them done by `work`, in the processes
of `local` or `cluster`. `study` is the result.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
