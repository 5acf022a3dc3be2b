"""Where the time goes: in an epoch, by kind of operation, and in a run on Adult, by phase."""

import logging
import subprocess
import sys
import tempfile
import time
from collections import Counter

from peers import SHARED_DATA, print_table, synthetic
from torch.profiler import profile

import fair_core

KINDS = {
    "matrix products": ("mm", "bmm", "addmm", "baddbmm", "_linear_pointwise"),
    "gathering and casting": ("index_select", "index", "copy_", "_to_copy", "cat", "clone"),
    "Adam": ("_fused_adamw_",),
}
PHASES = """
import gc, sys, time
gc.set_threshold(200_000)
marks = [time.perf_counter()]
import fair_core.api
marks.append(time.perf_counter())
settings = fair_core.gather_settings(data=sys.argv[1], label="income", protected="sex")
config = fair_core.Config.resolve(settings)
prepared = fair_core.prepare(config)
marks.append(time.perf_counter())
run = fair_core.fit(prepared, config)
marks.append(time.perf_counter())
run.save(sys.argv[2])
marks.append(time.perf_counter())
print(len(run.history), *(later - earlier for earlier, later in zip(marks, marks[1:])))
"""


def epochs(rows, width, n_classes, methods):
    fixed = {"train.epochs": 2, "train.batch_size": 1024}
    settings = fair_core.gather_settings(
        data=synthetic(rows, width, n_classes), label="y", protected="g", set=fixed
    )
    config = fair_core.Config.resolve(settings)
    prepared = fair_core.prepare(config)
    fair_core.train(prepared, config)
    for method in methods:
        with profile() as profiled:
            started = time.perf_counter()
            fair_core.train(prepared, config.changed({"methods": method}))
            seconds = time.perf_counter() - started
        own = Counter()
        for event in profiled.key_averages():
            own[event.key.rpartition(":")[2]] += event.self_cpu_time_total / 1e6
        shares = [sum(own[name] for name in names) / seconds for names in KINDS.values()]
        yield f"`{method}`, {rows:,} × {width:,}", *(f"{share:.0%}" for share in (*shares, 1 - sum(shares)))


def main():
    logging.getLogger("fair").setLevel(logging.ERROR)
    rows = [
        *epochs(30_000, 100, 2, ["standard", "adv", "dadv"]),
        *epochs(50_000, 768, 28, ["standard", "gate", "eocla", "fairscl", "adv", "aadv"]),
        *epochs(50_000, 2304, 2, ["standard", "gate"]),
    ]
    print_table(["an epoch by default", *KINDS, "other operations and Python"], rows)
    if (adult := SHARED_DATA / "adult" / "adult.csv").exists():
        with tempfile.TemporaryDirectory() as folder:
            count, *seconds = subprocess.check_output(
                [sys.executable, "-c", PHASES, adult, folder], text=True
            ).split()
        phases = ["imports", "reading and encoding", f"{count} epochs", "saving"]
        print_table(["seconds", *phases], [["a run on Adult", *(f"{float(each):.2f}" for each in seconds)]])


if __name__ == "__main__":
    main()
