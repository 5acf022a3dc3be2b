"""Each method's test DTO beside fairlib's, on the same splits. Arguments limit it: `parity.py bios adv inlp`.

Each setting runs with three seeds, and the one with the best mean dev DTO is reported.
"""

import sys

import numpy as np
from peers import SHARED_DATA, print_table

from fair_core import Config, fit, gather_settings, load_plugin, prepare, quiet

SEEDS = range(3)
SETS = {
    "bios": {
        "data": SHARED_DATA / "bios" / "bios_surgeon_nurse.parquet",
        "inputs": "text",
        "label": "profession",
        "protected": "gender",
        "backbone": "bert",
        "set": {"train.batch_size": 128, "train.patience": 5},
    },
    "adult": {
        "data": SHARED_DATA / "adult" / "adult.csv",
        "label": "income",
        "protected": "sex",
        "set": {"train.batch_size": 1024, "train.patience": 5},
    },
}
SEED_NOISE = {"bios": 2, "adult": 1}
# fairlib 0.1.0's recorded test DTO in points, on bios and on Adult. It has no gate-soft.
FAIRLIB = {
    "standard": (20.3, 15.9),
    "bd": (21.9, 15.5),
    "cb": (10.9, 16.6),
    "jb": (10.9, 19.3),
    "bteo": (10.5, 17.2),
    "adv": (10.6, 15.1),
    "eadv": (10.4, 15.0),
    "dadv": (12.0, 15.7),
    "aadv": (13.8, 14.9),
    "adadv": (13.5, 15.3),
    "gate": (21.8, 15.6),
    "fairbatch": (10.7, 15.3),
    "fairscl": (13.7, 16.4),
    "eocla": (13.5, 14.9),
    "inlp": (18.8, 15.6),
    "gate-soft": (None, None),
    "bteo+adv+inlp": (None, None),
}


def settings(name):
    """The default strength and, where it weighs a penalty or sizes a step, a tenth of it."""
    if name == "standard" or "+" in name:
        return [{"methods": [] if name == "standard" else name.split("+")}]
    method = load_plugin("method", name)()
    strength, weighs = (
        method.options.strength,
        method.ranges["strength"].low < 1 and method.ranges["strength"].log,
    )
    values = [strength, strength / 10] if weighs else [strength]
    return [{"methods": [name], f"{name}.strength": value} for value in values]


def measure(prepared, config, changes):
    """Over the seeds, in points: dev DTO, and test accuracy, fairness and DTO."""
    runs = [fit(prepared, config.changed(changes | {"seed": seed})) for seed in SEEDS]
    return 100 * np.array(
        [[r.dev["dto"], r.test["performance"], r.test["fairness"], r.test["dto"]] for r in runs]
    )


def rows(data, names):
    config = Config.resolve(gather_settings(**SETS[data]))
    prepared = prepare(config)
    for name in names:
        tried = [(changes, measure(prepared, config, changes)) for changes in settings(name)]
        changes, figures = min(tried, key=lambda pair: pair[1][:, 0].mean())
        _, accuracy, fairness, dto = figures.mean(0)
        strength, theirs = changes.get(f"{name}.strength"), FAIRLIB[name][list(SETS).index(data)]
        yield [
            f"`{name}`",
            "" if strength is None else f"{strength:g}",
            f"{accuracy:.1f}",
            f"{fairness:.1f}",
            f"{dto:.1f} ± {figures[:, 3].std(ddof=1):.1f}",
            "" if theirs is None else theirs,
            "" if theirs is None else "yes" if dto <= theirs + SEED_NOISE[data] else "no",
            f"{tried[0][1][:, 3].mean():.1f}",
        ]


def main(chosen):
    if unknown := set(chosen) - {*SETS, *FAIRLIB}:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join([*SETS, *FAIRLIB])}.")
    if not SHARED_DATA.is_dir():
        print("Skipped: the real data sets are not in ../shared/data.")
        return
    for data in [name for name in chosen if name in SETS] or SETS:
        table = []
        with quiet():
            for row in rows(data, [name for name in chosen if name in FAIRLIB] or FAIRLIB):
                print(data, *row, sep=" | ", file=sys.stderr)
                table.append(row)
        print_table(
            [data, "strength", "accuracy", "fairness", "DTO", "fairlib", "on par", "DTO at default"], table
        )


if __name__ == "__main__":
    main(sys.argv[1:])
