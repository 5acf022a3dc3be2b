"""The inside of a local worker. Its imports are light, so that `begin` runs before torch loads."""

from __future__ import annotations

import gc
import os
import shutil
import signal
import sys
import threading
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cloudpickle
import joblib
import numpy as np

from fair_core.cli import collect_garbage_rarely

if TYPE_CHECKING:
    from fair_analysis.sweeping.work import Outcome
    from fair_core import Prepared


def begin(parent: int, parcel: Path, environment: dict[str, str]) -> None:
    """Ctrl-C is the sweep's to answer. If the sweep is killed, its workers clear up and follow it."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        shutil.rmtree(parcel.parent, ignore_errors=True)
        os._exit(1)

    collect_garbage_rarely()
    # A fork has its parent's objects, environment and progress bar, whose lock may be held for good.
    gc.freeze()
    os.environ.update(environment)
    sys.stderr = sys.__stderr__
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


def work(task: bytes, parcel: Path) -> Outcome:
    from fair_analysis.sweeping.work import carry_out

    return carry_out(cloudpickle.loads(task), _opened(parcel))


@cache
def _opened(parcel: Path) -> list[Prepared]:
    rest, arrays = joblib.load(parcel, mmap_mode="c")
    return [
        replace(prepared, vectors=None if vectors is None else np.asarray(vectors))
        for prepared, vectors in zip(cloudpickle.loads(rest), arrays, strict=True)
    ]
