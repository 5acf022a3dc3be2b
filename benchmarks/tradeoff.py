"""The best trade-offs that fair reaches on real data. Models are chosen on dev; figures are test points.

Name parts to run only those: `tradeoff.py adult bios`. The parts are `adult`, `bios`, `labels` (few group
labels) and `auto`, which runs a sweep on five data sets; `auto:compas` runs it on one.
"""

import sys
import time
from collections import defaultdict
from functools import cache

import numpy as np
from modalities import BIOS, DIGITS, coloured_mnist
from peers import SHARED_DATA, print_table
from scipy.stats import sem

import fair_core
from fair_analysis import sweep
from fair_core import Config, fit, gather_settings, prepare, train

SEEDS, SPLITS = range(5), range(10)
ADULT = {"data": SHARED_DATA / "adult" / "adult.csv", "label": "income", "protected": ["sex"]}
COMPAS = {
    "data": SHARED_DATA / "compas" / "compas.csv",
    "label": "two_year_recid",
    "protected": ["race"],
    "ignore": ["decile_score", "score_text"],
}
# fairlib 0.1.0's best method on the same data: `aadv` on Adult's split, and `jb` over ten drawn splits.
FAIRLIB = {"adult": ("85.7", "95.8", "14.9"), "bios": ("", "", "9.3")}
FIGURES = ["accuracy", "fairness", "dto"]
MODELS = [([], None), (["thresholds"], None), (["thresholds"], 5)]


class Bench:
    """Fits on one preparation. Those that differ only after training share it."""

    def __init__(self, **arguments):
        self.config = Config.resolve(gather_settings(**arguments))
        self.prepared, self.trained = prepare(self.config), {}

    def fit(self, head, methods=(), changes=None):
        config = self.config.changed({"head": head, "methods": list(methods), **(changes or {})})
        key = str(config.training().to_dict())
        if key not in self.trained:
            self.trained[key] = train(self.prepared, config)
        return fit(self.prepared, config, self.trained[key])


@cache
def bios_vectors():
    prepared = Bench(**BIOS, backbone="bert").prepared
    return {"x": prepared.vectors, "y": prepared.labels, "g": prepared.groups}


def bios_split(number):
    return Bench(data=bios_vectors(), label="y", protected="g", set={"data.split_seed": number})


def repaired(title, head, benches, fairlib, models):
    """`models` are pairs of methods and folds. The standard error is over the splits."""
    tests = defaultdict(list)
    for bench in benches:
        for methods, folds in models:
            name = " + ".join(f"`{part}`" for part in [head, *methods]) + (", cross-fitted" if folds else "")
            runs = [bench.fit(head, methods, {"seed": seed, "train.folds": folds}) for seed in SEEDS]
            tests[name].append(np.mean([[run.test[key] for key in FIGURES] for run in runs], 0))
    rows = [("fairlib's best", *fairlib)]
    for name, by_split in tests.items():
        accuracy, fairness, dto = 100 * np.transpose(by_split)
        error = f" ± {sem(dto):.2f}" if len(dto) > 1 else ""
        rows.append((name, f"{accuracy.mean():.2f}", f"{fairness.mean():.2f}", f"{dto.mean():.2f}{error}"))
    print_table([title, "accuracy", "fairness", "DTO"], rows)


def adult():
    repaired("Adult", "trees", [Bench(**ADULT)], FAIRLIB["adult"], MODELS)


def bios():
    models = [*MODELS, (["bteo", "thresholds"], 5)]
    repaired("biographies, ten splits", "linear", map(bios_split, SPLITS), FAIRLIB["bios"], models)


def with_few_groups(number, share):
    """A drawn split of the biographies in which only that share of the train rows has a group."""
    data, prepared = bios_vectors(), bios_split(number).prepared
    groups, splits = data["g"].astype(float), np.full(len(data["g"]), "train")
    splits[prepared.dev], splits[prepared.test] = "dev", "test"
    hidden = np.random.default_rng(number).permutation(prepared.train)[round(share * len(prepared.train)) :]
    groups[hidden] = np.nan
    return Bench(data=data | {"g": groups, "split": splits}, label="y", protected="g", seed=number)


def labels():
    """Each seed has a split of its own, as one split tests on only 50 male nurses."""
    gaps = defaultdict(list)
    for number in SEEDS:
        every, tenth = with_few_groups(number, 1), with_few_groups(number, 0.1)
        gaps["Standard"].append(every.fit("mlp").test["tpr_gap"])
        for method in ("thresholds", "adv", "bteo", "leace", "dfr", "groupdro", "arl"):
            runs = (
                every.fit("mlp", [method]),
                tenth.fit("mlp", [method]),
                tenth.fit("mlp", [method], {"train.infer_groups": True}),
            )
            gaps[method].append([run.test["tpr_gap"] for run in runs])
    standard = 100 * np.mean(gaps.pop("Standard"))
    rows = [("Standard", f"{standard:.1f}", "", "")]
    for method, found in gaps.items():
        full, *others = 100 * np.mean(found, 0)
        row = [f"`{method}`", f"{full:.1f}"]
        for gap in others:
            kept = f" ({(standard - gap) / (standard - full):.0%})" if standard - full > 2 else ""
            row.append(f"{gap:.1f}{kept}")
        rows.append(row)
    header = ["TPR gap (share of the reduction kept)", "every group", "a tenth", "a tenth, rest inferred"]
    print_table(header, rows)


def timed(function, **arguments):
    started = time.process_time()
    return function(**arguments), time.process_time() - started


SETS = {
    "adult": lambda: ADULT,
    "bios": lambda: BIOS | {"backbone": "bert"},
    "compas": lambda: COMPAS,
    "images": lambda: {
        "data": coloured_mnist(),
        "label": "digit",
        "protected": ["colour"],
        "backbone": "resnet",
        "set": {"backbone.image_size": 64},
    },
    "audio": lambda: DIGITS | {"backbone": "audio"},
}
STRENGTHS = 3  # Of each method, in the sweep.


def choices(study):
    """The sweep's choice on dev among the models that read no group at prediction, and among all."""
    trials = study.trials
    for rivals in (trials[~trials["method"].str.contains("gate")], trials):
        best = rivals.loc[rivals["dev_dto"].idxmin()]
        yield f"{100 * best['test_dto']:.1f} `{best['head']}+{best['method']}`"


def auto_run(arguments, **options):
    settings = arguments.get("set", {}) | {f"auto.{name}": value for name, value in options.items()}
    run, seconds = timed(fair_core.run, **arguments | {"set": settings}, methods="auto")
    return f"{100 * run.test['dto']:.1f} `{run.config['head']['model']}+{run.title}`", seconds


def auto(names=SETS):
    """Test DTO, with one seed. Where the sweep prefers to read the group, `auto` is run in that way too."""
    rows = []
    for name in names:
        arguments = SETS[name]()
        Bench(**arguments)  # Encodes the inputs, so that neither side is timed for that.
        study, sweep_seconds = timed(sweep, **arguments, tries="all", trials=STRENGTHS, seeds=1, jobs=1)
        blind, best = choices(study)
        choice, seconds = auto_run(arguments)
        plain = auto_run(arguments, cross_fit=False)[0]
        rows.append((name, len(study), blind, choice, plain, f"{seconds / sweep_seconds:.2f}"))
        if best != blind:
            rows.append((f"{name}, group read", "", best, auto_run(arguments, group="recorded")[0], "", ""))
    print_table(
        ["data", "trials", "sweep", "`auto`", "without cross-fitting", "`auto`'s share of the time"], rows
    )


def main():
    if not SHARED_DATA.is_dir():
        print("Skipped: the real data sets are not in ../shared/data.")
        return
    parts = {"adult": adult, "bios": bios, "labels": labels, "auto": auto}
    with fair_core.quiet():
        for name in sys.argv[1:] or parts:
            part, _, data = name.partition(":")
            if data:
                auto([data])
            else:
                parts[part]()


if __name__ == "__main__":
    main()
