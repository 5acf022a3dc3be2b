"""Trains fairlib 0.1.0 on an npz of vectors. It runs in fairlib's own environment; `peers.py` calls it.

Usage: python fairlib_driver.py DATA.npz. It answers each line of JSON, a job, with another.
fairlib's code is unchanged. Three repairs from outside let it run on today's libraries; each is marked.
"""

import contextlib
import json
import math
import os
import sys
import tempfile
import time
import unittest.mock
from pathlib import Path

import numpy as np
import torch
import transformers

BALANCING = {
    "bd": ("Reweighting", "g"),
    "cb": ("Downsampling", "stratified_y"),
    "jb": ("Reweighting", "joint"),
    "bteo": ("Resampling", "EO"),
}
DYNAMIC = {"fairbatch": ("FairBatch", "stratified_y", 0.1), "eocla": ("GroupDifference", "EO", 0.03)}


def flags_for(method, strength):
    if method in BALANCING:
        return dict(zip(("BT", "BTObj"), BALANCING[method], strict=True))
    if method in DYNAMIC:
        kind, target, default = DYNAMIC[method]
        return {"DyBT": kind, "DyBTObj": target, "DyBTalpha": strength or default}
    if method.endswith("adv"):
        flags = {
            "adv_debiasing": True,
            "adv_lambda": strength or 1.0,
            "adv_gated": method in ("aadv", "adadv"),
        }
        flags["adv_num_subDiscriminator"] = 1 if method in ("adv", "aadv") else 3
        return flags | ({"adv_diverse_lambda": 1.0} if method.endswith("dadv") else {})
    if method == "fairscl":
        return {"FCL": True} | dict.fromkeys(("fcl_lambda_y", "fcl_lambda_g"), strength or 0.1)
    if method == "inlp":
        rounds = int(strength or 100)
        return {
            "INLP": True,
            "INLP_n": rounds,
            "INLP_by_class": True,
            "INLP_discriminator_reweighting": "balanced",
        }
    return {"standard": {}, "gate": {"gated": True}}[method]


def import_fairlib(data):
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # Repair: its checkpoints are pickles.
    transformers.BertModel  # noqa: B018 - Loads it now, before it can mistake the stand-in for torchvision.
    for part in (
        "",
        ".datasets",
        ".models",
        ".transforms",
    ):  # Repair: it imports these, but vectors need none.
        sys.modules[f"torchvision{part}"] = unittest.mock.MagicMock()
    import fairlib
    from fairlib.src.networks import INLP

    probe = INLP.LogisticRegression

    def without_multi_class(**options):  # Repair: scikit-learn has dropped that argument.
        options.pop("multi_class", None)
        return probe(**options)

    INLP.LogisticRegression = without_multi_class

    class Npz(fairlib.src.dataloaders.utils.BaseDataset):
        def load_data(self):
            mask = data["split"] == self.split
            self.X, self.y, self.protected_label = data["x"][mask], data["y"][mask], data["g"][mask]

    fairlib.src.dataloaders.loaders.loader_map["npz"] = Npz
    return fairlib


def figures(evaluations):
    performance, fairness = float(evaluations["accuracy"]), 1 - float(evaluations["TPR_GAP"])
    return {
        "performance": performance,
        "fairness": fairness,
        "dto": math.hypot(1 - performance, 1 - fairness),
    }


def run(fairlib, data, folder, method, strength=None, epochs=None, batch_size=1024, seed=1):
    arguments = {"dataset": "Npz", "data_dir": folder, "results_dir": folder, "log_level": "ERROR"}
    arguments |= {
        "device_id": 0 if torch.cuda.is_available() else -1,
        "base_seed": seed,
        "batch_size": batch_size,
    }
    arguments |= {"emb_size": data["x"].shape[1]}
    arguments |= {"num_classes": len(np.unique(data["y"])), "num_groups": len(np.unique(data["g"]))}
    if epochs:
        arguments |= dict.fromkeys(("epochs", "epochs_since_improvement"), epochs)
    state = fairlib.BaseOptions().get_state(args=arguments | flags_for(method, strength), silence=True)
    model, marks = fairlib.src.networks.get_main_model(state), [time.perf_counter()]
    model.train_self()
    marks.append(time.perf_counter())
    if method == "inlp":
        fairlib.src.networks.INLP.get_INLP_trade_offs(model, state)
    marks.append(time.perf_counter())
    stored = map(torch.load, Path(folder).rglob("INLP_checkpoint*" if method == "inlp" else "checkpoint*"))
    candidates = [
        {split: figures(each[f"{split}_evaluations"]) for split in ("dev", "test")} for each in stored
    ]
    best = min(candidates, key=lambda candidate: candidate["dev"]["dto"])
    return best | {"candidates": len(candidates), "train": marks[1] - marks[0], "post": marks[2] - marks[1]}


def main():
    data = dict(np.load(sys.argv.pop()))  # fairlib reads the command line too.
    fairlib = import_fairlib(data)
    for job in map(json.loads, sys.stdin):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
            result = run(fairlib, data, folder, **job)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
