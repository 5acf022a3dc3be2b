"""What the benchmarks share: fairlib in its own environment, synthetic vectors, and Markdown tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from subprocess import PIPE

import numpy as np

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# The methods that both toolkits have.
SHARED_METHODS = ["standard", "bd", "cb", "jb", "bteo", "adv", "eadv", "dadv", "aadv", "adadv"]
SHARED_METHODS += ["gate", "fairbatch", "fairscl", "eocla", "inlp"]


@contextmanager
def fairlib_process(npz):
    """A function that trains a job in one fairlib process. `npz` holds x, integer y and g, and split.

    A job has `method` and any of `strength`, `epochs` (exactly that many), `batch_size` and `seed`.
    A result has the `dev` and `test` figures of the best on dev, and the seconds of `train` and `post`.
    """
    python = os.environ.get("FAIRLIB_PYTHON") or sys.exit(
        "Set FAIRLIB_PYTHON, or run this through `nox -s bench`."
    )
    command = [python, Path(__file__).with_name("fairlib_driver.py"), npz]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=log, text=True) as process,
    ):

        def train(**job):
            print(json.dumps(job), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                log.seek(0)
                sys.exit(f"fairlib failed:\n{log.read()[-3000:]}")
            return json.loads(answer)

        yield train


def fairlib_run(npz, method, **job):
    """One job in a process of its own, as fairlib's users run it. `seconds` is from start to exit."""
    started = time.perf_counter()
    with fairlib_process(npz) as train:
        result = train(method=method, **job)
    return result | {"seconds": time.perf_counter() - started}


def synthetic(rows, width, n_classes, n_groups=2, seed=0):
    """`rows` train rows, and a tenth as many each for dev and test. Class and group correlate."""
    rng, held = np.random.default_rng(seed), max(rows // 10, 200)
    total = rows + 2 * held
    y = rng.integers(n_classes, size=total)
    g = np.where(rng.random(total) < 0.6, y % n_groups, rng.integers(n_groups, size=total))
    x = rng.standard_normal((total, width), np.float32)
    for codes, size, distance in ((y, n_classes, 1 + np.log(n_classes) / 1.5), (g, n_groups, 1.5)):
        centres = (rng.standard_normal((size, width)) * distance / np.sqrt(width)).astype(np.float32)
        for start in range(0, total, 65536):
            x[start : start + 65536] += centres[codes[start : start + 65536]]
    x *= 0.3  # About the scale of a sentence encoder's vectors.
    return {"x": x, "y": y, "g": g, "split": np.repeat(["train", "dev", "test"], [rows, held, held])}


def print_table(header, rows):
    for cells in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print()
