"""Group thresholds (Hardt et al., 2016), as offsets on the logits for any number of classes and groups.

The paper's rule draws lots between two thresholds. Ours is deterministic, and by default reads the group
from the inputs, so that prediction needs no group column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor
from torch.nn.functional import one_hot

from fair_core import Candidate, Fitted, Method, Range, State, hookimpl, note
from fair_core.nn import Activations
from fair_methods.post.membership import Prober, inferred, recorded, shares_of
from fair_methods.post.offsets import Goal, Options, caution, fit_offsets

_FOLDS = 5
_NUDGE = 1e-4  # Puts a score that lies on the threshold on the side where the decision rule puts it.


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The dev rows, as `fit_offsets` takes them."""

    logits: np.ndarray
    members: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    goal: Goal

    def offsets(self, at: np.ndarray) -> np.ndarray:
        """Fitted on the rows at those positions, less any whose class no train row has."""
        at = at[self.labels[at] >= 0]
        return fit_offsets(self.logits[at], self.members[at], self.labels[at], self.groups[at], self.goal)

    def out_of_fold(self, parts: np.ndarray) -> np.ndarray:
        """What offsets that never saw a row add to its logits. Parts 2k and 2k + 1 are the halves of fold k.

        Offsets from all the other folds would show too small a gap: each fold's luck would be corrected
        in the rest, and over all the folds it would cancel. So they are fitted on the even parts alone, each
        row counted twice. That errs from these rows about as far as these rows err from new ones.
        """
        added = np.zeros_like(self.logits)
        folds = parts // 2
        for fold in np.unique(folds):
            held = folds == fold
            others = np.flatnonzero(~held & (parts % 2 == 0))
            added[held] = self.members[held] @ self.offsets(others.repeat(2))
        return added


class Thresholds(Method):
    """Add an offset for each class and group to the logits, fitted on held-out rows."""

    options: Options
    paper = "Hardt et al. (2016), Equality of Opportunity in Supervised Learning"
    ranges: ClassVar = {"strength": Range(0.25, 4, log=True)}
    rank = "offsets"

    def predicts_with_group(self) -> bool:
        return self.options.group == "recorded"

    @hookimpl
    def post_process(self, fitted: Fitted) -> Iterator[Candidate]:
        dev = fitted.dev
        if self.options.strength == 0 or len(dev.groups[dev.groups >= 0].unique()) < 2:
            return
        parts = dev.folds(2 * _FOLDS)
        members, tensors = self._members(fitted, folds=parts // 2)
        logits = dev.activations.logits
        decided = fitted.decide(logits)
        ties = _NUDGE * one_hot(decided, fitted.task.n_classes)
        rows = Rows(
            logits=(logits + fitted.shifts + ties).cpu().numpy(),
            members=members.cpu().numpy(),
            labels=dev.labels.cpu().numpy(),
            groups=dev.groups.cpu().numpy(),
            goal=self._goal(fitted),
        )
        if text := caution(rows.members, rows.groups, "--set thresholds.group=recorded"):
            note(text)
        offsets = members.new_tensor(rows.offsets(np.arange(len(logits))))
        changed = (fitted.decide(logits + members @ offsets) != decided).float().mean()
        yield Candidate(
            "offsets",
            State(tensors | {"offsets": offsets}),
            dev_logits=logits + logits.new_tensor(rows.out_of_fold(parts.cpu().numpy())),
            note=f"{self.name} changed {changed:.1%} of the dev decisions.",
        )

    def apply(self, state: State, activations: Activations) -> Activations:
        tensors = {name: tensor.to(activations.logits.device) for name, tensor in state.tensors.items()}
        if "shares" in tensors:
            members = recorded(activations.groups, tensors["shares"])
        else:
            members = inferred(activations.vectors, (tensors["weight"], tensors["bias"]))
        return activations.replace(activations.logits + members @ tensors["offsets"])

    def _goal(self, fitted: Fitted) -> Goal:
        task = fitted.task
        return Goal(
            strength=self.options.strength,
            fairness=task.fairness,
            positive=task.positive,
            balanced=task.performance in ("balanced_accuracy", "macro_f1"),
            keeps_rate=fitted.has_threshold,
            min_cell=task.min_cell,
        )

    def _members(self, fitted: Fitted, folds: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The dev rows' memberships, as new rows would get them, and what `apply` needs to compute those."""
        train, dev, n_groups = fitted.train, fitted.dev, fitted.task.n_groups
        if self.options.group == "recorded":
            shares = shares_of(dev.groups, n_groups)
            return recorded(dev.groups, shares), {"shares": shares}
        vectors = dev.activations.vectors
        # With cross-fitting or an outside score, the train rows are the dev rows.
        if len(train.groups) > len(dev.groups) and (train.groups >= 0).sum() > (dev.groups >= 0).sum():
            probe = Prober(train.activations.vectors, train.groups, n_groups).fit()
            members = inferred(vectors, probe)
        else:
            prober = Prober(vectors, dev.groups, n_groups)
            probe, members = prober.fit(), prober.out_of_fold(folds)
        return members, {"weight": probe[0], "bias": probe[1]}
