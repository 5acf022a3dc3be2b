"""Sweeps in processes of their own, which are killed, interrupted, starved of disk and doubled."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from fair_analysis.sweeping import local
from fair_core import BaseOptions, FairError, Method, hookimpl

SWEEP = ["sweep", "--data", "data.csv", "--label", "y", "--protected", "g", "--try", "jb", "--try", "inlp"]
SWEEP += ["--trials", "2", "--seeds", "4", "--set", "train.epochs=3", "--set", "head.width=8"]


class Options(BaseOptions):
    blow: int = 0


class Crash(Method):
    """No worker could import this file, so the class has to travel."""

    options: Options

    @hookimpl
    def sample(self):
        assert torch.get_num_threads() == 1
        os.kill(os.getpid(), self.options.blow)


@pytest.fixture
def started(fair, table, tmp_path):
    """Starts the sweep, and returns its process once the study has some trials."""
    table.to_csv("data.csv", index=False)
    (tmp_path / "tmp").mkdir()
    processes = []

    def start(trials, jobs=1, program=("-m", "fair_core")):
        command = [sys.executable, *program, *SWEEP, "--jobs", str(jobs), "--out", "study"]
        process = subprocess.Popen(
            command,
            env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        processes.append(process)
        while len(list(tmp_path.glob("study/trials/[!.]*"))) < trials:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        return process

    yield start
    for process in processes:
        process.kill()


def interrupt(process):
    """Ctrl-C, which a terminal sends to the workers too."""
    os.killpg(process.pid, signal.SIGINT)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Interrupted" in message and "Traceback" not in message


def test_ctrl_c_is_clean_while_the_workers_are_still_loading(started):
    unforked = "from fair_analysis.sweeping import local; local.can_fork = lambda data: False"
    process = started(0, jobs=2, program=("-c", f"{unforked}; import fair_core.__main__"))
    sweep = psutil.Process(process.pid)
    while not any(
        sum(c.cpu_times()[:2]) > 0.05 and "popen_loky" in str(c.cmdline()) for c in sweep.children()
    ):
        assert process.poll() is None
        time.sleep(0.01)
    interrupt(process)


def test_a_sweep_that_is_killed_and_interrupted_ends_as_an_unbroken_one(fair, started, contents, tmp_path):
    process = started(2, jobs=2)
    workers = psutil.Process(process.pid).children()
    time.sleep(random.Random(0).uniform(0, 0.03))
    process.kill()
    process.communicate(timeout=60)  # The pipe stays open for as long as a worker lives.
    assert len(workers) >= 2 and not list((tmp_path / "tmp").glob("fair-sweep-*"))
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.glob("study/trials/[!.]*/*")}

    interrupt(started(len({file.parent for file in kept}) + 2, jobs=2))

    (tmp_path / "study" / "trials" / ".partial-abc" / "half").mkdir(parents=True)
    assert "of the 20 trials are already in study" in fair(*SWEEP, "--jobs", 1, "--out", "study").stderr
    fair(*SWEEP, "--jobs", 1, "--out", "unbroken")
    assert contents("study") == contents("unbroken")
    assert all(file.stat().st_mtime_ns == written for file, written in kept.items())
    assert not list(tmp_path.glob("study/**/.partial-*"))


def test_a_second_sweep_on_the_folder_waits_and_runs_nothing_twice(fair, started):
    first = started(1)
    assert "20 of the 20 trials are already" in fair(*SWEEP, "--jobs", 1, "--out", "study").stderr
    first.communicate(timeout=60)
    assert first.returncode == 0


@pytest.mark.parametrize("writes", [0, 3, 8, 15, 22])
def test_a_full_disk_stops_the_sweep_and_the_next_goes_on(small, contents, tmp_path, monkeypatch, writes):
    room, write = iter(range(writes)), Path.write_bytes

    def filling(path, content):
        if next(room, None) is None:
            write(path, content[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(FairError, match="No space left on device"):
        patch.setattr(Path, "write_bytes", filling)
        small("bteo")
    assert contents(small("bteo")) == contents(small("bteo", out=tmp_path / "unbroken"))


@pytest.mark.parametrize("fork", [False, True])
def test_a_worker_that_dies_fails_only_its_trial_and_the_rest_equal_one_process(
    small, contents, tmp_path, fork
):
    study = small([Crash(blow=signal.SIGKILL), "adv", "inlp", "trees"], jobs=2, fork=fork)
    assert ["process died" in error for error in study.failed.values()] == [True]
    torch.set_num_threads(2)
    try:
        assert contents(study) == contents(small(["adv", "inlp", "trees"], out=tmp_path / "alone"))
    finally:
        torch.set_num_threads(1)


def test_no_worker_is_forked_beside_a_gpu_or_after_an_encoder(monkeypatch):
    table, bert = ([SimpleNamespace(backbone=SimpleNamespace(name=name))] for name in ("table", "bert"))
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    assert local.can_fork(table) and not local.can_fork(table + bert)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    assert not local.can_fork(table)


def test_jobs_fill_the_cores_or_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(local.joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    cpu, any_gpu, one_gpu = map(torch.device, ("cpu", "cuda", "cuda:1"))
    assert [local.usual_jobs(cpu, threads) for threads in (1, 3, 16)] == [8, 2, 1]
    assert [local.usual_jobs(device, 1) for device in (any_gpu, one_gpu)] == [2, 1]
    slots = [local.environment(slot, 1, local.cards(any_gpu)) for slot in range(3)]
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots] == ["3", "5", "3"]
    assert "CUDA_VISIBLE_DEVICES" not in local.environment(0, 1, local.cards(one_gpu))
