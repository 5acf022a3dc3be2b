"""Workers on this machine."""

import multiprocessing
import os
import signal
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import resource_tracker
from pathlib import Path

import joblib
import torch
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from fair_analysis.sweeping import child
from fair_analysis.sweeping.dispatch import Outcomes
from fair_analysis.sweeping.sending import sendable
from fair_analysis.sweeping.work import Task, carry_out, died
from fair_core import Prepared, staged

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def cards(device: torch.device) -> list[str]:
    """The GPUs to spread over, as CUDA_VISIBLE_DEVICES names them. None if the settings name a device."""
    if device.type != "cuda" or device.index is not None:
        return []
    visible, count = os.environ.get("CUDA_VISIBLE_DEVICES"), torch.cuda.device_count()
    return visible.split(",")[:count] if visible else list(map(str, range(count)))


def usual_jobs(device: torch.device, threads: int) -> int:
    """One trial a GPU, or as many as fill the cores that this process may use."""
    return max(1, len(cards(device)) if device.type == "cuda" else joblib.cpu_count() // threads)


def environment(slot: int, threads: int, gpus: Sequence[str]) -> dict[str, str]:
    card = {"CUDA_VISIBLE_DEVICES": gpus[slot % len(gpus)]} if gpus else {}
    return dict.fromkeys(_THREAD_VARIABLES, str(threads)) | card


def can_fork(data: Sequence[Prepared]) -> bool:
    """A fork need not import torch again, but it cannot use a GPU or threads that its parent has started.

    A pretrained encoder starts such threads. macOS's own libraries do too, and Windows has no forks.
    """
    tables = all(prepared.backbone.name == "table" for prepared in data)
    return tables and sys.platform == "linux" and not torch.accelerator.is_available()


def in_this_process(data: Sequence[Prepared], queue: deque[Task]) -> Outcomes:
    while queue:
        task = queue.popleft()
        yield task, carry_out(task, data)


def in_processes(
    data: Sequence[Prepared], queue: deque[Task], *, jobs: int, threads: int, fork: bool
) -> Outcomes:
    """Each process is a pool of its own, so one that dies takes only its own trial with it."""
    gpus = cards(data[0].compute.device)
    pools: dict[int, ProcessPoolExecutor] = {}
    running: dict[Future, tuple[int, Task]] = {}
    with tempfile.TemporaryDirectory(prefix="fair-sweep-") as scratch, warnings.catch_warnings():
        # Between trials, loky replaces a process that has grown by 300 MB. Nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        parcel = _share(data, Path(scratch, "data"))
        try:
            while queue or running:
                idle = sorted(set(range(jobs)) - {slot for slot, _ in running.values()})
                for slot in idle[: len(queue)]:
                    if slot not in pools:
                        pools[slot] = _pool(parcel, environment(slot, threads, gpus), fork)
                    try:
                        with _ctrl_c_held():
                            future = pools[slot].submit(child.work, sendable(queue[0]), parcel)
                        running[future] = slot, queue.popleft()
                    except BrokenProcessPool:  # It died while it was idle.
                        pools.pop(slot).shutdown()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    slot, task = running.pop(future)
                    if isinstance(future.exception(), BrokenProcessPool):
                        pools.pop(slot).shutdown()
                        yield task, died(task.trial)
                    else:
                        yield task, future.result()
        finally:
            for pool in pools.values():
                pool.shutdown(kill_workers=True)


def _pool(parcel: Path, variables: dict[str, str], fork: bool) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        max_workers=1,
        context=multiprocessing.get_context("fork") if fork else None,
        initializer=child.begin,
        initargs=(os.getpid(), parcel, variables),
        env=variables,
    )


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """A process that starts inside the block never hears Ctrl-C, so it prints no traceback while it loads."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it would lift the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _share(data: Sequence[Prepared], parcel: Path) -> Path:
    """Every process maps the one copy of the vectors."""
    rest = sendable([replace(prepared, vectors=None) for prepared in data])
    with staged(parcel) as path:
        joblib.dump((rest, [prepared.vectors for prepared in data]), path)
    return parcel
