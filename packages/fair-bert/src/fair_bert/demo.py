"""Made-up biographies, for a run with no data."""

import numpy as np

from fair_core.encoding import SkewedDemo

_DEEDS = (
    (
        "cares for patients on the ward",
        "gives medication at the bedside",
        "changes wound dressings",
        "checks vital signs overnight",
        "comforts worried families",
        "runs a vaccination clinic",
    ),
    (
        "performs heart operations",
        "removes brain tumours",
        "leads the operating theatre",
        "transplants kidneys",
        "repairs broken hips",
        "operates on the spine",
    ),
)
_NEUTRAL = ("works at the city hospital", "teaches students", "studied in Leeds", "speaks three languages")
_PRONOUNS = ("She", "He")


class Biographies(SkewedDemo):
    """Synthetic biographies of nurses and surgeons, in which most of the train rows follow a stereotype."""

    column = "text"
    label = ("profession", "nurse", "surgeon")
    group = ("gender", "female", "male")

    def draw(self, label: int, group: int, rng: np.random.Generator) -> str:
        """Two deeds, each of which may be typical of the profession, of neither, or of the other one."""
        deeds: list[str] = []
        for kind in rng.choice(3, size=2, p=[0.58, 0.34, 0.08]):
            choices = (_DEEDS[label], _NEUTRAL, _DEEDS[1 - label])[kind]
            deeds.append(rng.choice([deed for deed in choices if deed not in deeds]))
        return f"{_PRONOUNS[group]} {deeds[0]} and {deeds[1]}."
