"""Settings that are each valid, but cannot work together."""

from collections.abc import Iterator

from fair_core.config.resolved import Config
from fair_core.config.schema import parse_threshold
from fair_core.errors import listing
from fair_core.hookspecs import Hooks, hooks_of
from fair_core.plugins import Feature, Method, Recipe

_NEEDS: dict[Feature, str] = {
    "gradients": "gradients",
    "hidden": "a hidden layer",
    "weights": "training on weighted rows",
}


def needs(method: Method) -> set[Feature]:
    """What a method needs of the head: what it declares, and what its hooks show."""
    hooks, found = Hooks([method]), set(method.needs)
    if hooks["setup"] or hooks["loss"] or any("losses" in hook.argnames for hook in hooks["sample"]):
        found.add("gradients")
    return found | {"weights"} if hooks["sample"] else found


def conflicts(config: Config) -> Iterator[str]:
    head, tuned, folds = config.head, config.backbone.is_tuned(), config.train.folds
    cure = (
        "Use head.model=mlp" if config.data.score is None else "With --score, use a method such as thresholds"
    )
    stages = ["train"]
    for method in config.methods:
        hooks = hooks_of(method)
        if lacking := sorted(needs(method) - set(head.offers)):
            yield f"{method.name} needs {_NEEDS[lacking[0]]}, and the head {head.name!r} has none. {cure}."
        if not hooks and not isinstance(method, Recipe):
            yield f"The method {method.name!r} implements no hook. Mark its hooks with @hookimpl."
        if isinstance(method, Recipe) and len(config.methods) > 1:
            yield f"{method.name} chooses the methods itself. Name no others beside it."
        if "post_process" in hooks:
            stages.append(method.name)
            if folds and method.rank != "offsets":
                yield f"{method.name} would be scored on the rows that it was fitted on. Unset train.folds."
    for stage in config.select.pin.keys() - stages:
        yield f"select.pin names the stage {stage!r}, but this run's stages are {listing(stages)}."
    if tuned and "gradients" not in head.offers:
        yield f"The head {head.name!r} passes no gradients to the backbone. Unset backbone.finetune."
    if tuned and (folds or config.train.infer_groups):
        yield "train.folds and train.infer_groups need fixed vectors. Unset them, or backbone.finetune."
    if (config.data.score is None) == (head.name == "score"):
        yield "--score and the head 'score' go together. Give --score and leave head.model unset, or neither."
    if config.data.score is not None and folds:
        yield "With --score there is no model to cross-fit. Unset train.folds."
    if config.threshold is not None and config.data.score is None:
        kind, value = parse_threshold(config.threshold)
        if kind == "at" and not 0 < value < 1:
            yield f"The threshold is {value:g}, but a probability lies between 0 and 1."
