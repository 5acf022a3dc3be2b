"""Histogram gradient boosting (Ke et al., 2017), fitted by scikit-learn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from fair_core import BaseOptions, Head
from fair_core.nn import Network
from fair_methods.heads.forest import Forest, forest_state
from fair_methods.ridge import hold_out

_PLENTY = 10_000  # Rows, from which a second fit that includes the held-out ones is not worth its time.
_MOST_ROUNDS = 1000
_BLIND_ROUNDS = 20  # Where there are too few rows to hold any out.


class Options(BaseOptions):
    rounds: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="Boosting rounds. Default: until the loss on held-out train rows stops falling.",
    )
    learning_rate: float = Field(0.1, gt=0, le=1, description="The share of each tree that is added.")
    leaves: int | None = Field(
        None,
        ge=2,
        le=4096,
        description="The most leaves in a tree. Default: one for 500 train rows, from 4 to 31.",
    )
    depth: int = Field(8, ge=1, le=64, description="The most splits on the way to a leaf.")


class Trees(Head):
    """Gradient-boosted trees, usually the most accurate head on a table."""

    options: Options
    offers = ("weights",)

    def build(self, width: int, n_classes: int) -> Network:
        return Network(Forest(), nn.Identity(), n_classes)

    def fit(
        self, vectors: Tensor, labels: Tensor, weights: Tensor, n_classes: int, rng: np.random.Generator
    ) -> Iterator[tuple[str, Network]]:
        model = self.boost(vectors.cpu().numpy(), labels.cpu().numpy(), weights.cpu().numpy(), rng)
        self.options = self.options.model_copy(
            update={"rounds": model.n_iter_, "leaves": model.max_leaf_nodes}
        )
        network = self.build(vectors.shape[1], n_classes)
        network.encoder.load_state_dict(forest_state(model, n_classes))
        yield f"{model.n_iter_} rounds", network

    def boost(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Any:
        """The fitted `HistGradientBoostingClassifier`."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        options = self.options
        model = HistGradientBoostingClassifier(
            learning_rate=options.learning_rate,
            max_iter=options.rounds or _MOST_ROUNDS,
            max_leaf_nodes=options.leaves or min(max(len(x) // 500, 4), 31),
            max_depth=options.depth,
            min_samples_leaf=min(max(len(x) // 20, 1), 20),
            l2_regularization=1.0,
            early_stopping=False,
            random_state=int(rng.integers(2**31)),
        )

        def weighing(rows: np.ndarray | slice) -> np.ndarray | None:
            """Even weights are left out, which takes scikit-learn's faster path."""
            return weights[rows] if np.ptp(weights) else None

        if options.rounds is None:
            held = hold_out(labels, rng, one_in=10 if len(x) >= _PLENTY else 5)
            rounds = _BLIND_ROUNDS
            if held.any():
                checks = {"X_val": x[held], "y_val": labels[held], "sample_weight_val": weighing(held)}
                model.set_params(early_stopping=True).fit(x[~held], labels[~held], weighing(~held), **checks)
                if len(x) >= _PLENTY:
                    return model
                rounds = max(int(model.validation_score_.argmax()), 1)
            model.set_params(early_stopping=False, max_iter=rounds)
        return model.fit(x, labels, weighing(slice(None)))
