"""The options that every pretrained backbone has."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fair_core.plugins import BaseOptions


class TuningOptions(BaseOptions):
    finetune: bool = Field(False, description="Train the encoder together with the head.")
    learning_rate: float = Field(
        5e-5, gt=0, le=1, description="The encoder's peak learning rate when it is fine-tuned."
    )


class PretrainedOptions(TuningOptions, validate_default=True):
    model: str = Field(min_length=1, description="A Hugging Face model's name, or a folder.")
    revision: str | None = Field(
        None,
        min_length=1,
        description="A branch, tag or commit. A run records the commit, or the hash of a folder's files.",
    )
    layer: int | None = Field(
        None, ge=1, description="Pool this layer, counted from 1, and skip those above. By default the last."
    )
    pooling: Literal["mean", "first"] = Field(
        "mean", description="The mean over positions, or the first one, where many models have a class token."
    )
    top_layers: int | None = Field(
        None, ge=1, description="Fine-tune only this many layers, from `layer` down. By default everything."
    )

    @model_validator(mode="after")
    def _top_layers_are_tuned(self) -> Self:
        if self.top_layers and not self.finetune:
            raise ValueError("top_layers has no effect on a frozen encoder. Add --set backbone.finetune=true")
        return self
