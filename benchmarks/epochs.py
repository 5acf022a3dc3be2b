"""An epoch of each method beside fairlib's, with the same architecture and batches of 1,024.

An epoch includes scoring dev and test, on both sides. Arguments are shapes: ROWS,WIDTH,CLASSES[,GROUPS].
"""

import logging
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
from peers import SHARED_METHODS, fairlib_runs, print_table, synthetic

import fair_core
from fair_core.nn import Compute

SHAPES = ["30000,100,2", "50000,768,28", "50000,2304,2"]
SLOW = ("dadv", "adadv")  # In fairlib, which runs them for one epoch only.
EPOCHS, ROUNDS, BATCH = 4, 30, 1024


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def ours(data, precision):
    """Seconds an epoch, or for inlp a round, by method. A fit's set-up is spread over its epochs."""
    fixed = {
        "train.epochs": EPOCHS,
        "train.patience": EPOCHS,
        "train.batch_size": BATCH,
        "train.precision": precision,
    }
    config = fair_core.Config.resolve(
        fair_core.gather_settings(data=data, label="y", protected="g", set=fixed)
    )
    prepared, times = fair_core.prepare(config), {}
    trained = fair_core.train(prepared, config)
    for method in SHARED_METHODS:
        if method == "inlp":
            rounds = config.changed({"methods": method, "inlp.strength": ROUNDS})
            started = time.perf_counter()
            made = fair_core.fit(prepared, rounds, trained).history.stages.count("inlp")
            times[method] = (time.perf_counter() - started) / made
        else:
            times[method] = (
                seconds(partial(fair_core.train, prepared, config.changed({"methods": method}))) / EPOCHS
            )
    return times


def theirs(data):
    jobs = [{"method": "standard", "epochs": 1}]  # A warm-up.
    jobs += [{"method": name, "epochs": 1 if name in (*SLOW, "inlp") else 2} for name in SHARED_METHODS]
    jobs[-1]["strength"] = 2
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), **data)
        results = fairlib_runs(Path(folder, "data.npz"), jobs)[1:]
    pairs = zip(SHARED_METHODS, results, strict=True)
    return {
        name: result["post" if name == "inlp" else "train"] / result["candidates"] for name, result in pairs
    }


def products(data, dtype):
    """The seconds of Standard's matrix products alone, each on the faster of torch's two kernels."""
    sizes, step, scoring = [data["x"].shape[1], 300, 300, data["y"].max() + 1], 0, 0

    def best(a, b):
        kernels = [lambda: a @ b.T]
        if torch.backends.mkldnn.is_available():
            kernels.append(lambda: torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], ""))
        return min(np.median([seconds(kernel) for _ in range(30)]) for kernel in kernels)

    for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
        x, w, grad = (
            torch.randn(*s, dtype=dtype) for s in ((BATCH, inputs), (outputs, inputs), (BATCH, outputs))
        )
        scoring += (forward := best(x, w))
        step += forward + best(grad.T, x.T) + (best(grad, w.T) if layer else 0)
    train = (data["split"] == "train").sum()
    return (step * train + scoring * (len(data["y"]) - train)) / BATCH


def main():
    logging.getLogger("fair").setLevel(logging.ERROR)
    shapes, columns, limits = sys.argv[1:] or SHAPES, [], []
    for shape in shapes:
        data = synthetic(*map(int, shape.split(",")))
        fp32, default = ours(data, "fp32"), ours(data, "auto")
        dtype = Compute.resolve("cpu").dtype
        limits.append(
            [products(data, torch.float32) / fp32["standard"], products(data, dtype) / default["standard"]]
        )
        columns.append((theirs(data), fp32, default))
    titles = ["{:,} × {:,}, {} classes".format(*map(int, shape.split(",")[:3])) for shape in shapes]
    rows = [
        [
            f"`{name}`",
            *(f"{t[name]:.2f} s: {t[name] / f[name]:.1f}×, {t[name] / d[name]:.1f}×" for t, f, d in columns),
        ]
        for name in SHARED_METHODS
    ]
    ratios = [[[c[0][name] / c[side][name] for name in SHARED_METHODS] for side in (1, 2)] for c in columns]
    rows.append(
        ["geometric mean", *(", ".join(f"{geometric_mean(r):.1f}×" for r in pair) for pair in ratios)]
    )
    rows.append(["Standard's products alone, of its time", *(f"{a:.0%}, {b:.0%}" for a, b in limits)])
    print("Each cell: fairlib's seconds, then how many times faster fair is in fp32 and by default.\n")
    print_table(["method", *titles], rows)
    overall = geometric_mean(np.ravel([pair[1] for pair in ratios]))
    print(f"By default, over all methods and shapes: {overall:.1f}×\n")


if __name__ == "__main__":
    main()
