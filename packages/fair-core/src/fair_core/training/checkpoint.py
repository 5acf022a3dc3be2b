"""Where a fine-tuning run stood after its last whole epoch, so that the same command resumes it."""

import hashlib
import json
from typing import Any

import torch

from fair_core.files import cache_folder, staged
from fair_core.plugins import State
from fair_core.registry import source_hash
from fair_core.runs.history import Record, Scored
from fair_core.training.descent import Descent
from fair_core.training.plan import Plan


class Checkpoint:
    """Keyed by the config, the data and the code: a change to any of them starts afresh."""

    def __init__(self, plan: Plan) -> None:
        config, prepared = plan.config, plan.prepared
        classes: list[type] = [type(plugin) for plugin in (config.backbone, config.head, *config.methods)]
        code = [source_hash(cls) for cls in (Descent, *classes)]
        key = json.dumps([config.to_dict(), prepared.data_hash, prepared.inputs_hash, code], sort_keys=True)
        self.path = cache_folder("checkpoints") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.pt"

    def save(self, **parts: Any) -> None:
        with staged(self.path) as path, path.open("wb") as file:
            torch.save(parts, file)

    def load(self, *classes: type) -> dict[str, Any] | None:
        """What was saved. Only tensors, plain values, our records and `classes` are let through."""
        if not self.path.exists():
            return None
        with torch.serialization.safe_globals([State, Record, Scored, *classes]):
            return torch.load(self.path, weights_only=True)

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
