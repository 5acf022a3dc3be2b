"""A backbone, a head, the post-processing steps and the decision rule: all that prediction needs."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from fair_core.config.resolving import Resolver
from fair_core.data.coding import Coding
from fair_core.data.prepare import encode
from fair_core.metrics import MetricSettings
from fair_core.nn import Activations, Compute, Network
from fair_core.plugins import Backbone, Head, Method, Plugin, State
from fair_core.runs.folder import Folder
from fair_core.tables import Table
from fair_core.training.decision import Decision, probabilities
from fair_core.training.learner import build_network
from fair_core.training.plan import make_task


@dataclass(frozen=True)
class Model:
    coding: Coding
    backbone: Backbone
    width: int
    network: Network
    steps: Sequence[tuple[Method, State]]
    decision: Decision
    with_group: bool  # Whether prediction reads the protected columns.
    compute: Compute  # The backbone's. The head always predicts in fp32, so that no batch changes a row.

    @property
    def reads(self) -> list[str]:
        """The columns that prediction needs."""
        names = list(self.coding.inputs)
        if self.with_group:
            names += self.coding.protected
        if self.coding.score:
            names.append(self.coding.score.column)
        return list(dict.fromkeys(names))

    @torch.no_grad()
    def predict(self, table: Table, tally: Counter[str]) -> dict[str, Any]:
        """`columns` for the rows of `table`. Rows that the user should know of are counted in `tally`."""
        groups = self.coding.model_groups(table) if self.with_group else np.full(len(table), -1)
        tally.update(self.backbone.tally(table))
        if self.with_group:
            tally["have a missing or unseen group, and are predicted without one"] += int((groups < 0).sum())
        vectors = torch.from_numpy(encode(self.coding, self.backbone, table, self.compute))
        device = self.compute.device
        activations = Activations.of(
            self.network, vectors.to(device), torch.tensor(groups.clip(-1), device=device)
        )
        for method, state in self.steps:
            activations = method.apply(state, activations)
        return self.columns(activations.logits)

    def columns(self, logits: Tensor) -> dict[str, Any]:
        """`prediction`, and `probability:CLASS` for each class."""
        classes, shares = self.coding.classes, probabilities(logits)
        predictions = pd.Categorical.from_codes(self.decision(logits).cpu().numpy(), pd.Index(classes))
        return {"prediction": predictions} | {f"probability:{classes[c]}": p for c, p in enumerate(shares.T)}

    def files(self) -> dict[str, bytes]:
        states = {"backbone": self.backbone.state(), "head": State(self.network.state_dict())}
        states |= {f"step{number}": state for number, (_, state) in enumerate(self.steps)}
        description = {
            "coding": self.coding.model_dump(mode="json"),
            "width": self.width,
            "decision": self.decision.model_dump(mode="json"),
            "with_group": self.with_group,
            "steps": [method.name for method, _ in self.steps],
            "settings": {part: state.settings for part, state in states.items()},
        }
        tensors = {
            f"{part}/{name}": tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for part, state in states.items()
            for name, tensor in state.tensors.items()
        }
        return {
            "model.json": json.dumps(description).encode(),
            "model.safetensors": safetensors.torch.save(tensors),
        }

    @classmethod
    def read(cls, folder: Folder, plugins: tuple[Plugin, ...]) -> Self:
        """Rebuild each part through the registry, or from `plugins` if it was never packaged."""
        settings = folder.record["config"]
        backbone, head, methods = _parts(settings, plugins)
        with folder.reading("model.safetensors"):
            description = json.loads(folder.read("model.json"))
            coding, width = Coding.model_validate(description["coding"]), description["width"]
            compute = Compute.resolve("auto", settings["train"]["precision"])
            states = {part: State({}, values) for part, values in description["settings"].items()}
            for key, tensor in safetensors.torch.load(folder.read("model.safetensors")).items():
                part, _, name = key.partition("/")
                states[part].tensors[name] = tensor if part == "backbone" else tensor.to(compute.device)
            backbone.restore(states["backbone"])
            none = np.zeros(0, np.int64)
            task = make_task(none, none, coding, MetricSettings(**settings["metrics"]), head, width)
            network, _ = build_network(head, [method for method in methods if method.changes_head], task, 0)
            network.load_state_dict(states["head"].tensors)
            named = {method.name: method for method in methods}
            return cls(
                coding=coding,
                backbone=backbone,
                width=width,
                network=network.to(compute.device),
                steps=[(named[name], states[f"step{n}"]) for n, name in enumerate(description["steps"])],
                decision=Decision.model_validate(description["decision"]),
                with_group=description["with_group"],
                compute=compute,
            )


def _parts(settings: dict[str, Any], plugins: tuple[Plugin, ...]) -> tuple[Backbone, Head, Sequence[Method]]:
    resolver = Resolver(plugins)
    backbone = resolver.chosen("backbone", "backbone", settings["backbone"], "")
    head, methods = resolver.chosen("head", "head", settings["head"], ""), resolver.methods(settings)
    cure = " If it came as an object, pass that in fair_core.load(folder, plugins=[...])."
    # The section of a method that cannot be found is an unknown key too, which would say the same again.
    resolver.faults = [f"{fault}{cure}" for fault in resolver.faults if not fault.startswith("Unknown key")]
    resolver.raise_faults()
    return backbone, head, methods
