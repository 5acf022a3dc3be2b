"""What a user waits for, from a command's start to its exit: help, a run, predictions, and more rows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import numpy as np
import pandas as pd
from peers import SHARED_DATA, fairlib_run, print_table, synthetic

import fair_core

ADULT = SHARED_DATA / "adult" / "adult.csv"
SEEDS = (1, 2, 3)
# Starts the command from a small process: a child's peak memory begins at its parent's.
MEASURED = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, "-m", "fair_core", *sys.argv[1:]], capture_output=True, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def fair(*arguments):
    """The command's seconds, and its peak memory in GB."""
    command = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(command).split()))


def adult():
    """fairlib gets the vectors ready made. fair reads and encodes the CSV, and saves a run."""
    config = fair_core.Config.resolve(fair_core.gather_settings(data=ADULT, label="income", protected="sex"))
    prepared, table = fair_core.prepare(config), pd.read_csv(ADULT)
    np.savez(
        "adult.npz", x=prepared.vectors, y=prepared.labels, g=prepared.groups, split=table.split.to_numpy(str)
    )
    columns = ["--data", ADULT, "--label", "income", "--protected", "sex"]
    for method in ("standard", "adv"):
        theirs = [fairlib_run("adult.npz", method, seed=seed) for seed in SEEDS]
        ours = mean(
            fair("run", *columns, "--method", method, "--seed", s, "--out", f"{method}{s}")[0] for s in SEEDS
        )
        dto = mean(fair_core.load(f"{method}{seed}").test["dto"] for seed in SEEDS)
        seconds, their_dto = (
            mean(run["seconds"] for run in theirs),
            mean(run["test"]["dto"] for run in theirs),
        )
        yield (
            f"`fair run` on Adult, `{method}`",
            f"{ours:.1f} s against fairlib's {seconds:.1f} s: {seconds / ours:.1f}×. "
            f"Test DTO {dto:.3f} against {their_dto:.3f}",
        )
    table.sample(1_000_000, replace=True, random_state=0).to_csv("million.csv", index=False)
    seconds, memory = fair("predict", "standard1", "--data", "million.csv", "--out", "predicted.csv")
    yield "`fair predict` on a million rows of CSV", f"{seconds:.1f} s, {memory:.2f} GB"


def scaling():
    """Three epochs. The time is that of training alone, since start-up would flatter the ratio."""
    times = []
    for rows in (50_000, 500_000):
        np.savez("vectors.npz", **(data := synthetic(rows, 768, 28)))
        settings = {"data": "vectors.npz", "label": "y", "protected": "g", "set": {"train.epochs": 3}}
        config = fair_core.Config.resolve(fair_core.gather_settings(**settings))
        prepared = fair_core.prepare(config)
        fair_core.train(prepared, config.changed({"train.epochs": 1}))
        started = time.perf_counter()
        fair_core.fit(prepared, config)
        times.append(time.perf_counter() - started)
    memory = fair(
        "run", "--data", "vectors.npz", "--label", "y", "--protected", "g", "--set", "train.epochs=3"
    )[1]
    yield (
        "training on 500,000 × 768, against 50,000",
        f"{times[1] / times[0]:.1f} times as long; "
        f"{memory:.2f} GB for {data['x'].nbytes / 1e9:.2f} GB of vectors",
    )


def main():
    with tempfile.TemporaryDirectory() as folder, fair_core.quiet():
        os.chdir(folder)
        rows = [("`fair --help`", f"{median(fair('--help')[0] for _ in range(5)):.2f} s")]
        if ADULT.exists():
            rows += adult()
        else:
            print(f"Adult is skipped: there is no {ADULT}.\n")
        print_table(["work", "measured"], [*rows, *scaling()])
        os.chdir(Path(folder).parent)


if __name__ == "__main__":
    main()
