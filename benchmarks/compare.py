"""`fair compare` on 5,000 stored runs, from start to exit, beside a process that only loads them."""

import copy
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers import print_table, synthetic

import fair_core

METHODS = ["bd", "cb", "jb", "bteo", "adv", "dadv", "fairbatch", "eocla", "inlp", "gate-soft"]
STRENGTHS, SEEDS = 100, 5
QUESTIONS = [
    [],
    ["--select", "performance", "--min-fairness", "0.9"],
    ["--select", "pareto", "--performance", "macro_f1", "--fairness", "positive_rate_gap"],
    ["--fairness", "worst_group", "--performance", "macro_f1"],
    ["--out", "report.html"],
]


def write_study(study):
    """Train each method once, and store it under every strength and seed. Returns a run's mean entries."""
    data, entries = synthetic(3000, 16, 2), 0
    for method in METHODS:
        with fair_core.quiet():
            settings = {"head.width": 64 if method == "inlp" else 8, "train.epochs": 20, "train.patience": 20}
            run = fair_core.run(data, label="y", protected="g", methods=[method], set=settings)
        entries += len(run.history)
        trained = run.config
        for strength in range(STRENGTHS):
            for seed in range(SEEDS):
                run.record["config"] = config = copy.deepcopy(trained) | {"seed": seed}
                config[method]["strength"] = (strength + 1) / STRENGTHS
                run.save(study / "trials" / f"{method}-{strength}-{seed}")
    (study / "study.json").write_text(json.dumps({"format": 1, "data_hash": "", "inputs_hash": ""}))
    return entries / len(METHODS)


def seconds(folder, *arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(folder):
    loading = "import fair_core, glob; runs = [fair_core.load(f) for f in glob.glob('study/trials/*')]"
    floor = seconds(folder, "-c", loading)
    rows = [("`fair_core.load` of each run", f"{floor:.1f}", "1.0")]
    for options in QUESTIONS:
        taken = seconds(folder, "-m", "fair_core", "compare", "study", *options)
        rows.append(
            (f"`{' '.join(['fair compare study', *options])}`", f"{taken:.1f}", f"{taken / floor:.1f}")
        )
    print_table(["command", "seconds", "× loading"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        entries = write_study(Path(scratch, "study"))
        print(f"{len(METHODS) * STRENGTHS * SEEDS:,} runs, with {entries:.0f} epochs and candidates each.\n")
        measure(scratch)
