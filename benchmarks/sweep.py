"""`fair sweep` against the same grid in fairlib, one process a run. Both are timed from start to exit.

The small grid is run in full on both sides. For the large one, fairlib's time is that of its run of each
method in the small grid, times the method's trials: pass --full to run them all, which takes 15 minutes.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peers import SHARED_METHODS, fairlib_run, print_table, synthetic

import fair_core

ROWS, WIDTH, EPOCHS, BATCH = 8000, 768, 5, 1024
ROUNDS = 20  # Of INLP, at every trial.


def ours(npz, study, trials, seeds):
    """Seconds from the command to its report and to its first trial, and each trial as a job for fairlib."""
    settings = {"train.epochs": EPOCHS, "train.patience": EPOCHS, "train.batch_size": BATCH}
    settings["inlp.strength"] = ROUNDS
    command = [sys.executable, "-m", "fair_core", "sweep", "--data", npz, "--label", "y", "--protected", "g"]
    command += [f"--try={method}" for method in SHARED_METHODS]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    command += [f"--trials={trials}", f"--seeds={seeds}", "--out", study]
    started = time.time()
    subprocess.run(command, check=True, capture_output=True)
    ended = time.time()
    if (study / "failed.json").exists():
        sys.exit((study / "failed.json").read_text())
    folders = sorted((study / "trials").iterdir())
    first, runs = min(folder.stat().st_mtime for folder in folders), map(fair_core.load, folders)
    return (ended - started, first - started), [
        {"method": r.title, "strength": r.config.get(r.title, {}).get("strength"), "seed": r.config["seed"]}
        for r in runs
    ]


def theirs(npz, job):
    return fairlib_run(npz, epochs=EPOCHS, batch_size=BATCH, **job)["seconds"]


def row(grid, jobs, fair, fairlib, how):
    whole, first = fair
    return [grid, len(jobs), f"{whole:.1f}", f"{first:.1f}", f"{fairlib:.0f}{how}", f"{fairlib / whole:.1f}"]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        npz = Path(scratch, "vectors.npz")
        np.savez(npz, **synthetic(ROWS, WIDTH, n_classes=2))
        seconds, jobs = ours(npz, Path(scratch, "small"), trials=1, seeds=1)
        each = {job["method"]: theirs(npz, job) for job in jobs}
        rows = [row("1 strength, 1 seed", jobs, seconds, sum(each.values()), "")]
        seconds, jobs = ours(npz, Path(scratch, "large"), trials=3, seeds=2)
        full = "--full" in sys.argv
        total = sum(theirs(npz, job) if full else each[job["method"]] for job in jobs)
        rows.append(row("3 strengths, 2 seeds", jobs, seconds, total, "" if full else " (scaled)"))
    print(f"{len(SHARED_METHODS)} methods, {ROWS:,} × {WIDTH} vectors, {EPOCHS} epochs, batches of {BATCH}\n")
    print_table(["grid", "trials", "fair, s", "to its first trial", "fairlib, s", "times faster"], rows)


if __name__ == "__main__":
    main()
