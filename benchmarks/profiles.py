"""Where the time goes: in an epoch, by kind of operation, and in a run on Adult, by phase."""

import subprocess
import sys
import tempfile
import time
from collections import Counter

from peers import SHARED_DATA, print_table, synthetic
from torch.profiler import profile

import fair_core

# The balancing methods and fairbatch only draw the rows, so their steps are Standard's.
CASES = {
    (30_000, 100, 2): ["standard", "adv", "eadv", "dadv", "gate", "fairscl"],
    (50_000, 768, 28): ["standard", "adv", "eadv", "aadv", "gate", "eocla"],
    (50_000, 2304, 2): ["standard", "adv", "gate", "eocla"],
    (1000, 100, 2): ["standard", "adv", "gate"],
}
KINDS = {
    "matrix products": ("mm", "bmm", "addmm", "baddbmm", "_linear_pointwise"),
    "gathering and casting": ("index_select", "index", "copy_", "_to_copy", "cat", "clone"),
    "Adam": ("_fused_adamw_",),
}
PHASES = """
import sys, time
from fair_core.cli import collect_garbage_rarely
collect_garbage_rarely()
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


def epoch(prepared, config):
    """The shares of the time under torch's profiler: each kind's, then the rest's."""
    with profile() as profiled:
        started = time.perf_counter()
        fair_core.train(prepared, config)
        seconds = time.perf_counter() - started
    own = Counter()
    for event in profiled.key_averages():
        own[event.key.rpartition(":")[2]] += event.self_cpu_time_total / 1e6
    shares = [sum(own[name] for name in names) / seconds for names in KINDS.values()]
    return [*shares, 1 - sum(shares)]


def epochs(shape, methods):
    data, columns = synthetic(*shape), []
    for precision in ("fp32", "auto"):
        fixed = {"train.epochs": 2, "train.precision": precision}
        config = fair_core.Config.resolve(
            fair_core.gather_settings(data=data, label="y", protected="g", set=fixed)
        )
        prepared = fair_core.prepare(config)
        fair_core.train(prepared, config)  # A warm-up.
        columns.append([epoch(prepared, config.changed({"methods": method})) for method in methods])
    for method, fp32, default in zip(methods, *columns, strict=True):
        cells = (f"{a:.0%}, {b:.0%}" for a, b in zip(fp32, default, strict=True))
        yield "`{}`, {:,} × {:,}".format(method, *shape), *cells


def main():
    with fair_core.quiet():
        rows = [row for shape, methods in CASES.items() for row in epochs(shape, methods)]
    print_table(["an epoch in fp32, and by default", *KINDS, "other operations and Python"], rows)
    if (adult := SHARED_DATA / "adult" / "adult.csv").exists():
        with tempfile.TemporaryDirectory() as folder:
            count, *seconds = subprocess.check_output(
                [sys.executable, "-c", PHASES, adult, folder], text=True
            ).split()
        phases = ["imports", "reading and encoding", f"{count} epochs", "saving"]
        print_table(["seconds", *phases], [["a run on Adult", *(f"{float(each):.2f}" for each in seconds)]])


if __name__ == "__main__":
    main()
