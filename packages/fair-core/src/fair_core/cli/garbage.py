"""The garbage collector's setting for a process that is wholly ours: a command or one of its workers."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Call it before torch is imported.

    That import makes millions of lasting objects. Searching them for garbage again and again, and once more
    at exit, is a fifth of a small run.
    """
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
