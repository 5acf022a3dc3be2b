"""What a reader must know beside the table: who is missing from it, and which figures to doubt."""

import math
from collections.abc import Sequence

from fair_analysis.comparing.rules import rule_for
from fair_analysis.comparing.selecting import Model, Selection
from fair_analysis.comparing.trials import Trial
from fair_analysis.comparing.wording import demand, titled
from fair_core import FairError, learned_nothing, listing, note
from fair_core.metrics import Counts


def unmet_error(selection: Selection, trials: Sequence[Trial]) -> FairError:
    """The error for a rule that no setting meets. It names the nearest to each floor."""
    reach = []
    for name in selection.rule.floors:
        # Under the unmet rule each trial stands at its best DTO, which is not as near as it can get.
        settings = Selection(trials, rule_for(name, floors={}, runs=())).settings
        defined = [s for s in settings if s.eligible and not math.isnan(s.dev[name])]
        if nearest := max(defined, key=lambda setting: setting.dev[name], default=None):
            reach.append(
                f" The nearest in {name} is {titled(nearest)}, with performance "
                f"{nearest.dev['performance']:.4f} and fairness {nearest.dev['fairness']:.4f}."
            )
    cure = "Lower the floor" if selection.rule.floors else "Choose another rule"
    return FairError(
        f"No setting meets {demand(selection.rule)} on dev.{''.join(reach)} "
        f"{cure}, or try other methods and strengths."
    )


def note_cautions(selection: Selection, deployed: Model | None) -> None:
    curves = selection.curves
    if barred := [titled(s) for s in selection.settings if not s.eligible]:
        note(
            "Left out for keeping too little of Standard's gain over chance in balanced accuracy: "
            f"{listing(barred, 3)}."
        )
    if unmet := [c.method for c in curves if not c.chosen and any(s.eligible for s in c.settings)]:
        note(f"No setting of these meets {demand(selection.rule)} on dev: {listing(unmet)}.")
    if undefined := [titled(s) for s in selection.rows if math.isnan(s.dev["dto"] + s.test["dto"])]:
        note(f"A figure is undefined for at least one seed of {listing(undefined, 3)}, and so is its mean.")
    few, idle = [], []
    for curve in curves:
        if curve.chosen and len(curve.chosen.models) < max(len(s.models) for s in curve.settings):
            few.append(titled(curve.chosen))
        if curve.chosen and any(map(_learned_nothing, curve.chosen.models)):
            idle.append(titled(curve.chosen))
    if few:
        note(f"Chosen on fewer seeds than other settings have, so perhaps by luck: {listing(few, 5)}.")
    if idle:
        note(
            f"At least one seed has learned nothing, doing no better than chance on dev: {listing(idle, 5)}."
        )
    if deployed is None and selection.best:
        note(f"{titled(selection.best)} meets the rule on average, but none of its seeds does alone.")


def _learned_nothing(model: Model) -> bool:
    run = model.trial.run
    return run is not None and learned_nothing(Counts(run.history.counts("dev", [model.entry])[0]))
