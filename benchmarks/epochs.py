"""An epoch of each method beside fairlib's, with the same architecture and batches.

An epoch includes scoring dev and test, on both sides. The sides take turns, since a machine's speed drifts.
Arguments are shapes: ROWS,WIDTH,CLASSES,GROUPS.
"""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
from peers import SHARED_METHODS, fairlib_process, print_table, synthetic

import fair_core
from fair_core.nn import Compute

TUNED_ON = ["30000,100,2,2", "50000,768,28,2", "50000,2304,2,2"]
OTHERS = ["20000,384,5,8", "1000,100,2,2"]
SLOW = ("dadv", "adadv")  # In fairlib, which runs them for one epoch only.
EPOCHS, OUR_ROUNDS, THEIR_ROUNDS = 2, 30, 2
TURNS, ENOUGH_SECONDS = 3, 20  # No further turn starts once a method has taken that long.
PRECISIONS = ("fp32", "auto")


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


class Ours:
    def __init__(self, data, precision):
        fixed = {"train.epochs": EPOCHS, "train.patience": EPOCHS, "train.precision": precision}
        settings = fair_core.gather_settings(data=data, label="y", protected="g", set=fixed)
        self.data, self.config = data, fair_core.Config.resolve(settings)
        self.prepared = fair_core.prepare(self.config)
        self.trained = fair_core.train(self.prepared, self.config)
        used = fair_core.fit(self.prepared, self.config, self.trained).config["train"]
        self.batch_size, self.dtype = used["batch_size"], Compute.resolve("cpu", used["precision"]).dtype

    def epoch(self, method):
        """Seconds an epoch, with the fit's set-up spread over them. For inlp, seconds a round."""
        config = self.config.changed({"methods": method})
        if method != "inlp":
            return seconds(fair_core.train, self.prepared, config) / EPOCHS
        started = time.perf_counter()
        run = fair_core.fit(self.prepared, config.changed({"inlp.strength": OUR_ROUNDS}), self.trained)
        return (time.perf_counter() - started) / run.history.stages.count("inlp")

    def products(self):
        """The seconds of the matrix products in an epoch of Standard, alone. Scoring is always in fp32."""
        step = scoring = 0
        sizes = [self.data["x"].shape[1], 300, 300, self.data["y"].max() + 1]
        for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
            x = torch.randn(self.batch_size, inputs, dtype=self.dtype)
            weight = torch.randn(outputs, inputs, dtype=self.dtype)
            gradient = torch.randn(self.batch_size, outputs, dtype=self.dtype)
            step += product(x, weight.T) + product(gradient.T, x)
            step += product(gradient, weight) if layer else 0
            scoring += product(x.float(), weight.float().T)
        train = len(self.prepared.train)
        return (step * train + scoring * (len(self.data["y"]) - train)) / self.batch_size


def product(a, b):
    """The seconds of a @ b on the faster of torch's two kernels."""
    kernels = [lambda: a @ b]
    if torch.backends.mkldnn.is_available():
        kernels.append(lambda: torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], ""))
    return min(np.median([seconds(kernel) for _ in range(9)]) for kernel in kernels)


def their_epoch(train, method, batch_size):
    if method == "inlp":
        result = train(method=method, epochs=1, strength=THEIR_ROUNDS, batch_size=batch_size)
        return result["post"] / result["candidates"]
    result = train(method=method, epochs=1 if method in SLOW else EPOCHS, batch_size=batch_size)
    return result["train"] / result["candidates"]


def measure(shape):
    """By method, fairlib's seconds and our speed-up at each precision. Then the products' share at each."""
    data = synthetic(*shape)
    sides, found = [Ours(data, precision) for precision in PRECISIONS], {}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(npz := Path(folder, "data.npz"), **data)
        with fairlib_process(npz) as train:
            their_epoch(train, "standard", sides[0].batch_size)  # A warm-up, as `Ours` has had.
            for method in SHARED_METHODS:
                turns, started = [], time.perf_counter()
                while len(turns) < TURNS and time.perf_counter() - started < ENOUGH_SECONDS:
                    theirs = their_epoch(train, method, sides[0].batch_size)
                    turns.append([theirs, *(theirs / side.epoch(method) for side in sides)])
                found[method] = np.median(turns, 0)
    shares = [[side.products() / side.epoch("standard") for side in sides] for _ in range(5)]
    return found, np.median(shares, 0)


def report(shapes):
    titles, columns, means = [], [], []
    for shape in ([int(number) for number in shape.split(",")] for shape in shapes):
        found, shares = measure(shape)
        fp32, default = (geometric_mean(row[side] for row in found.values()) for side in (1, 2))
        cells = ["{:.2f} s: {:.1f}×, {:.1f}×".format(*row) for row in found.values()]
        columns.append([*cells, f"{fp32:.1f}×, {default:.1f}×", "{:.0%}, {:.0%}".format(*shares)])
        titles.append("{:,} × {:,}, {} classes, {} groups".format(*shape))
        means.append(default)
    names = [*(f"`{name}`" for name in SHARED_METHODS), "geometric mean", "Standard's products, of its time"]
    print_table(["method", *titles], zip(names, *columns, strict=True))
    print(f"By default, over these methods and shapes: {geometric_mean(means):.1f}×\n")


def main():
    print("Each cell: fairlib's seconds, then how many times faster fair is in fp32 and by default.\n")
    with fair_core.quiet():
        for shapes in [sys.argv[1:]] if sys.argv[1:] else [TUNED_ON, OTHERS]:
            report(shapes)


if __name__ == "__main__":
    main()
