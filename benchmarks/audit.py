"""The audit beside Fairlearn's MetricFrame, and `fair audit` on a Parquet file of 10 million rows."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peers import print_table


def drawn(rows, seed=0):
    rng = np.random.default_rng(seed)
    race = rng.choice(6, rows, p=[0.5, 0.3, 0.1, 0.06, 0.03, 0.01])
    label = rng.integers(2, size=rows)
    score = 1 / (1 + np.exp(1 - 2 * label - race / 10 - rng.normal(size=rows)))
    return pd.DataFrame(
        {
            "label": label,
            "prediction": (score >= 0.5).astype(int),
            "score": score,
            "weight": rng.lognormal(size=rows),
            "race": pd.array([f"race {n}" for n in range(6)])[race],
            "sex": pd.array(["Female", "Male"])[rng.integers(2, size=rows)],
            **{f"unused {n}": rng.random(rows) for n in range(8)},
        }
    )


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def beside_fairlearn(rows, **bootstrap):
    """Our side always computes every figure, with intervals. Fairlearn's computes four rates."""
    from fairlearn import metrics as fairlearn
    from sklearn.metrics import accuracy_score

    from fair_analysis import audit

    frame = drawn(rows)
    rates = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "accuracy": accuracy_score,
    }
    columns = {"y_true": frame["label"], "y_pred": frame["prediction"], "sensitive_features": frame["race"]}
    theirs, slow = timed(lambda: fairlearn.MetricFrame(metrics=rates, **columns, **bootstrap).by_group)
    named = {"label": "label", "prediction": "prediction", "protected": "race"}
    ours, fast = sorted((timed(lambda: audit(frame, **named).groups) for _ in range(5)), key=lambda t: t[1])[
        2
    ]
    np.testing.assert_allclose(ours[list(rates)], theirs)
    case = f"{rows:,} rows" + (", Fairlearn with 100 bootstrap samples" if bootstrap else "")
    return case, f"{slow:.1f} s", f"{fast:.3f} s", f"{slow / fast:,.0f}"


def write_parquet(path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, pa.Schema.from_pandas(drawn(10)), use_dictionary=["race", "sex"]) as writer:
        for seed in range(100):
            writer.write_table(pa.Table.from_pandas(drawn(100_000, seed)))


def on_parquet(path, options):
    command = [
        sys.executable,
        "-m",
        "fair_core",
        "audit",
        path,
        "--label",
        "label",
        *options.split(),
        "--json",
    ]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        rows = json.load(process.stdout)["rows"]
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"`{options}`", f"{rows:,}", f"{time.perf_counter() - start:.1f} s", f"{peak / 1e6:.0f} MB"


def main(parts):
    # This goes first: a child's peak memory is never reported as less than its parent's.
    if "parquet" in parts:
        scored = "--score score --threshold 0.5 --protected race --protected sex"
        cases = ["--prediction prediction --protected race", scored, f"{scored} --weight weight"]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "predictions.parquet"
            write_parquet(path)
            rows = [on_parquet(path, options) for options in cases]
        print_table(["`fair audit FILE --label label`", "rows", "time", "peak memory"], rows)
    if "fairlearn" in parts:
        bootstrap = {"n_boot": 100, "ci_quantiles": [0.025, 0.975], "random_state": 0}
        rows = [beside_fairlearn(1_000_000), beside_fairlearn(100_000, **bootstrap)]
        print_table(["six groups", "Fairlearn", "`audit`, with intervals", "times faster"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["parquet", "fairlearn"])
