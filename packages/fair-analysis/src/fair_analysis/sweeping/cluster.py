"""Workers on a Dask cluster. They share no files with the sweep: data and runs travel as bytes."""

import hashlib
import socket
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import cloudpickle
from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from fair_analysis.sweeping.dispatch import Outcomes
from fair_analysis.sweeping.sending import sendable
from fair_analysis.sweeping.work import Outcome, Task, carry_out, died, failure_of
from fair_core import FairError, Prepared, note

_PART_BYTES = 2**28  # Dask cannot send a plugin of 2 GiB.
_LOOK_SECONDS = 2  # Between looks for workers that have joined.
_opening = threading.Lock()


class Parcel(WorkerPlugin):
    """A part of the prepared data. The scheduler hands it once to each worker, also to one that joins late.

    Scattered data would be lost with the workers that hold it, and Dask drops and resends its spare copies.
    """

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.data: list[Prepared] | None = None  # In the first part, once all have been opened.


@contextmanager
def connected(scheduler: str | Client) -> Iterator[Client]:
    """A client of the user's stays open."""
    if isinstance(scheduler, Client):
        yield scheduler
        return
    try:
        where = {"scheduler_file" if Path(scheduler).is_file() else "address": str(scheduler)}
        client = Client(**where, set_as_default=False)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise FairError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). Start one with `dask scheduler`, and "
            "give the address that it prints."
        ) from error
    with client:
        yield client


def on_cluster(client: Client, data: Sequence[Prepared], study: Path, queue: deque[Task]) -> Outcomes:
    """Dask gives a lost worker's trial to another. One that kills several workers in turn has failed."""
    running: dict[Future, Task] = {}
    executor = client.get_executor(pure=False)
    try:
        threads = client.nthreads().values()
        if not threads:
            note("The cluster has no workers yet. The trials start when one joins.")
        elif max(threads) > 1:
            note("A Dask worker runs one trial at a time. Start them with --nworkers CORES --nthreads 1.")
        with _delivered(client, data, study) as names:
            while queue or running:
                room = 2 * max(1, len(client.nthreads())) - len(running)
                for task in [queue.popleft() for _ in range(min(room, len(queue)))]:
                    running[executor.submit(_work, sendable(task), names)] = task
                for future in wait(running, _LOOK_SECONDS, FIRST_COMPLETED).done:
                    task = running.pop(future)
                    yield task, _outcome(future, task)
    except (OSError, CancelledError) as error:
        raise FairError(
            f"The Dask scheduler was lost ({error}). Start it again, and the sweep will go on from here."
        ) from error
    finally:
        if running and client.status == "running":
            executor.shutdown(wait=False)


@contextmanager
def _delivered(client: Client, data: Sequence[Prepared], study: Path) -> Iterator[list[str]]:
    """The parcels are named after the study, so those of a killed sweep are replaced, not piled up."""
    owner = hashlib.sha256(f"{socket.gethostname()} {study.resolve()}".encode()).hexdigest()[:16]
    content, names = sendable(data), list[str]()
    try:
        for start in range(0, len(content), _PART_BYTES):
            name = f"fair-{owner}-{len(names)}"
            client.register_plugin(Parcel(content[start : start + _PART_BYTES]), name)
            names.append(name)
        del content
        yield names
    except ImportError as error:
        raise FairError(f"A Dask worker lacks a package ({error}). Install fair on every machine.") from error
    finally:
        for name in names if client.status == "running" else ():
            client.unregister_worker_plugin(name)


def _outcome(future: Future, task: Task) -> Outcome:
    try:
        return future.result()
    except KilledWorker:
        return died(task.trial)
    except (ImportError, FairError) as error:  # That worker lacks a plugin, or room on its disk.
        return Outcome(failure=failure_of(task.trial, error))


def _work(task: bytes, names: list[str]) -> Outcome:
    parcels = [cast(Parcel, get_worker().plugins[name]) for name in names]
    with _opening:
        if parcels[0].data is None:
            parcels[0].data = cloudpickle.loads(b"".join(parcel.content for parcel in parcels))
            for parcel in parcels:
                parcel.content = b""
    return carry_out(cloudpickle.loads(task), parcels[0].data)
