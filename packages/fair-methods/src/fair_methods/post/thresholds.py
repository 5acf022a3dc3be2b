"""Group thresholds (Hardt et al., 2016), as offsets on the logits for any number of classes and groups.

The paper's rule draws lots between two thresholds. Ours is deterministic, and by default reads the group
from the inputs, so that prediction needs no group column.
"""

from collections.abc import Iterator
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import one_hot

from fair_core import Candidate, Fitted, Method, Range, State, hookimpl, note
from fair_core.nn import Activations
from fair_methods.post.membership import Prober, inferred, recorded, shares_of
from fair_methods.post.offsets import Goal, Options, caution, fit_offsets

_FOLDS = 5
_NUDGE = 1e-4  # Puts a score that lies on the threshold on the side where the decision rule puts it.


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
        task, dev = fitted.task, fitted.dev
        if self.options.strength == 0 or len(dev.groups[dev.groups >= 0].unique()) < 2:
            return
        balanced = task.performance in ("balanced_accuracy", "macro_f1")
        goal = Goal(
            self.options.strength, task.fairness, task.positive, balanced, fitted.has_threshold, task.min_cell
        )
        folds = dev.folds(_FOLDS)
        members, tensors = self._members(fitted, folds)
        logits = dev.activations.logits
        ties = _NUDGE * one_hot(fitted.decide(logits), task.n_classes)
        columns = (logits + fitted.shifts + ties, members, dev.labels, dev.groups)

        def offsets(rows: Tensor) -> Tensor:
            scores, shares, labels, groups = (c[rows & (dev.labels >= 0)].cpu().numpy() for c in columns)
            return members.new_tensor(fit_offsets(scores, shares, labels, groups, goal))

        dev_logits = logits.clone()
        for fold in folds.unique():
            dev_logits[folds == fold] += members[folds == fold] @ offsets(folds != fold)
        final = offsets(folds >= 0)
        changed = (fitted.decide(logits + members @ final) != fitted.decide(logits)).float().mean()
        if text := caution(
            members.cpu().numpy(), dev.groups.cpu().numpy(), "--set thresholds.group=recorded"
        ):
            note(text)
        said = f"{self.name} changed {changed:.1%} of the dev decisions."
        yield Candidate("offsets", State(tensors | {"offsets": final}), dev_logits, note=said)

    def apply(self, state: State, activations: Activations) -> Activations:
        tensors = {name: tensor.to(activations.logits.device) for name, tensor in state.tensors.items()}
        if "shares" in tensors:
            members = recorded(activations.groups, tensors["shares"])
        else:
            members = inferred(activations.vectors, (tensors["weight"], tensors["bias"]))
        return activations.replace(activations.logits + members @ tensors["offsets"])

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
