"""A real Dask scheduler and worker processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys

import dask
import pytest
from distributed import Client, LocalCluster

from fair_analysis.sweeping import cluster, trial, work
from fair_analysis.sweeping.folder import StudyFolder
from fair_core import FairError, Method, hookimpl


@pytest.fixture
def scheduler():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **options) as made, Client(made, set_as_default=False) as client:
        yield client


@pytest.fixture
def worker(scheduler, tmp_path):
    """Starts a worker in a folder of its own, where the sweep's relative paths lead nowhere."""
    processes = []

    def start():
        home = tmp_path / f"machine{len(processes)}"
        home.mkdir()
        command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler.address, "--nthreads", "1"]
        command += [
            "--host",
            "127.0.0.1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        environment = os.environ | {"TMPDIR": str(home), "FAIR_CACHE": str(home)}
        processes.append(subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_that_loses_its_worker_midway_gives_the_local_result(
    small, table, contents, scheduler, worker, tmp_path, monkeypatch
):
    class Witness(Method):
        """Logs each worker's arrays, to show that it was sent one."""

        @hookimpl
        def sample(self, sample):
            import distributed

            if os.getpid() != sweeping:
                plugins = distributed.get_worker().plugins.values()
                (data,) = [p.data for p in plugins if isinstance(p, cluster.Parcel) and p.data]
                distributed.get_worker().log_event("vectors", [os.getpid(), id(data[0].vectors)])

    sweeping, data = os.getpid(), tmp_path / "data.csv"
    table.to_csv(data, index=False)
    arguments = {"tries": [Witness, "adv", "inlp"], "data": data, "seeds": 3}
    alone = small(**arguments, out=tmp_path / "alone")
    first, add, added = worker(), StudyFolder.add, []

    def add_and_kill(*parts):
        add(*parts)
        added.append(data.unlink(missing_ok=True))  # No worker reads the file.
        if len(added) == 8:
            first.send_signal(signal.SIGKILL)
            worker()

    monkeypatch.setattr(StudyFolder, "add", add_and_kill)
    monkeypatch.setattr(cluster, "_PART_BYTES", 10_000)
    study = small(**arguments, scheduler=scheduler.scheduler.address)
    assert not study.failed and contents(study) == contents(alone)
    seen = {(pid, vectors) for _, (pid, vectors) in scheduler.get_events("vectors")}
    assert len(seen) == len({pid for pid, _ in seen}) == 2
    assert not [name for name in scheduler.cluster.scheduler.worker_plugins if name.startswith("fair")]


def test_a_worker_with_other_code_refuses_the_trial(small, monkeypatch):
    def elsewhere(config):
        return {key: "other" if key.endswith("bteo") else code for key, code in trial.code_of(config).items()}

    monkeypatch.setattr(work, "code_of", elsewhere)
    study = small("bteo", trials=1)
    assert len(study) == 1 and "another version of the code of bteo" in next(iter(study.failed.values()))


def test_a_scheduler_that_does_not_answer_is_named(small):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(FairError, match=f"Cannot reach a Dask scheduler at {address}"):
            small("bteo", scheduler=address)


def test_a_scheduler_that_is_lost_ends_the_sweep(small, scheduler, monkeypatch):
    def close_then_wait(*arguments):
        scheduler.cluster.close()
        return wait(*arguments)

    scheduler.close()
    wait = cluster.wait
    monkeypatch.setattr(cluster, "wait", close_then_wait)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(FairError, match="scheduler was lost"),
    ):
        small("bteo", scheduler=scheduler.cluster.scheduler_address)
