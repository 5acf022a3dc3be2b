"""The frame of the backbones' synthetic demo sets."""

from typing import Any, ClassVar

import numpy as np

from fair_core.plugins import Dataset


class SkewedDemo(Dataset):
    """Two classes and two groups. The group follows the class in train, and is independent of it elsewhere.

    Inputs show the group plainly and the class only in part, so that a model gains by leaning on the group.
    """

    column: ClassVar[str]
    label: ClassVar[tuple[str, str, str]]  # The column's name, then its two values.
    group: ClassVar[tuple[str, str, str]]
    sizes: ClassVar[dict[str, int]] = {"train": 1600, "dev": 600, "test": 600}
    skew: ClassVar[float] = 0.85

    def __init_subclass__(cls) -> None:
        cls.defaults = {
            **cls.defaults,
            "data": {"label": cls.label[0], "protected": [cls.group[0]], "inputs": [cls.column]},
        }

    def draw(self, label: int, group: int, rng: np.random.Generator) -> Any:
        """One row's input."""
        raise NotImplementedError

    def load(self) -> dict[str, Any]:
        rng = np.random.default_rng(0)
        splits = np.repeat(list(self.sizes), list(self.sizes.values()))
        pairs, labels = np.divmod(np.arange(len(splits)), 2)
        follows = pairs % 20 / 20 < np.where(splits == "train", self.skew, 0.5)
        groups = np.where(follows, labels, 1 - labels)
        return {
            self.column: [self.draw(label, group, rng) for label, group in zip(labels, groups, strict=True)],
            self.label[0]: np.array(self.label[1:])[labels],
            self.group[0]: np.array(self.group[1:])[groups],
            "split": splits,
        }
