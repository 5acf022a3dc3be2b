"""The sections of a config that belong to the core. Each plugin validates its own."""

import math
import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from fair_core.plugins import BaseOptions

IN_MEMORY = "<in memory>"  # Stands in a saved config for data that came as a DataFrame or as arrays.
UNCHANGED = "none"  # The candidate of a post-processing stage that leaves the model as it was.


def _as_text(value: Any) -> Any:
    return value if value is None or isinstance(value, dict | list | tuple) else str(value)


def as_list(value: Any) -> list[Any]:
    """One value, or several, as a list."""
    several = hasattr(value, "__iter__") and not isinstance(value, str | bytes | dict | type)
    return list(value) if several else [value]


def _rising(edges: tuple[float, ...]) -> tuple[float, ...]:
    if not edges or list(edges) != sorted(set(edges)):
        raise ValueError("give rising edges, such as [25, 40, 60]")
    return edges


Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
Edges = Annotated[tuple[float, ...], BeforeValidator(as_list), AfterValidator(_rising)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class DataSettings(BaseOptions):
    source: Text | None = Field(None, description="A file or a dataset's name. Default: the backbone's demo.")
    dev: Text | None = Field(None, description="A file with the dev rows.")
    test: Text | None = Field(None, description="A file with the test rows.")
    label: Text | None = Field(None, description="The column to predict.")
    protected: Names | None = Field(None, description="The columns of groups. Their intersection is used.")
    inputs: Names = Field((), description="The model's columns. Default: those with no other role.")
    ignore: Names = Field((), description="Columns that are no inputs.")
    cut: dict[Text, Edges] = Field({}, description="Bin edges for the label or a protected column.")
    unit: Text | None = Field(None, description="Rows that share this column's value share a split.")
    score: Text | None = Field(None, description="A column with another model's scores, to be repaired.")
    positive: Text | None = Field(None, description="The positive class. Default: 1, true or yes.")
    split_seed: Seed = Field(0, description="Draws the splits that the data does not give.")


class TrainSettings(BaseOptions):
    epochs: int | None = Field(
        None, ge=1, le=100_000, description="The most epochs. Default: 100, or 4 when fine-tuning."
    )
    patience: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="Stop after this many epochs with no better dev result. "
        "Default: 5, or 10 under 10,000 train rows, or 2 when fine-tuning.",
    )
    batch_size: int | None = Field(
        None,
        ge=1,
        le=2**31,
        description="Rows in a batch. Default: about a thirtieth of the train rows, from 32 to 1,024, "
        "or 16 when fine-tuning.",
    )
    accumulate: int | None = Field(
        None, ge=1, le=100_000, description="Batches in an update. Default: 1, or 2 when fine-tuning."
    )
    learning_rate: float | None = Field(
        None,
        gt=0,
        le=1e6,
        description="The head's. Default: 0.003 for batches of 1,024, falling with the root of the batch "
        "size, or 0.001 when fine-tuning.",
    )
    weight_decay: float = Field(0, ge=0, le=1e3, description="The head's decoupled weight decay.")
    folds: int | None = Field(
        None,
        ge=2,
        le=20,
        description="Cross-fit: train on the train and dev rows together, and select by predictions that "
        "this many more models make out of fold.",
    )
    infer_groups: bool = Field(
        False,
        description="Guess the missing groups of train rows from their vectors. No metric uses a guess.",
    )
    precision: Literal["auto", "fp32", "bf16"] = Field(
        "auto", description="auto is bf16 where the hardware has it and batches are not tiny."
    )
    device: str = Field(
        "auto", pattern=r"^(auto|cpu|cuda(:(0|[1-9][0-9]?))?)$", description="auto, cpu, cuda or cuda:N."
    )
    threads: int | None = Field(None, ge=1, le=4096, description="CPU threads. Default: torch's.")


class SelectSettings(BaseOptions):
    guard: float = Field(
        0.5,
        ge=0,
        le=1,
        description="A candidate must keep this share of the best epoch's gain over chance "
        "in balanced accuracy.",
    )
    pin: dict[Text, Text] = Field(
        {}, description="Choices that replace the rule's, by stage: {train: epoch 7, inlp: round 3}."
    )


class Threshold(NamedTuple):
    kind: Literal["at", "tpr", "rate"]
    value: float


def parse_threshold(text: str) -> Threshold:
    named = re.match(r"\s*(tpr|rate)\s*=", text.lower())
    kind: Any = named[1] if named else "at"
    try:
        value = float(text[named.end() :] if named else text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (kind != "at" and not 0 < value <= 1):
        raise ValueError("give a number such as 0.3, or a share up to 1 as in tpr=0.9 or rate=0.2")
    return Threshold(kind, value)


def _checked_threshold(text: str) -> str:
    parse_threshold(text)
    return text


class RunSettings(BaseOptions):
    threshold: Annotated[Text, AfterValidator(_checked_threshold)] | None = Field(
        None, description="For two classes: a probability, or tpr=0.9 or rate=0.2 fitted on dev."
    )
    seed: Seed = Field(0, description="Seeds the training. It never moves the splits.")
