"""The default head (Han et al., 2022): two hidden layers of 300 with tanh."""

from typing import Literal

from pydantic import Field
from torch import Tensor, nn

from fair_core.nn import Linear, Network
from fair_core.plugins import BaseOptions, Head


class Options(BaseOptions):
    layers: int = Field(2, ge=1, le=16, description="Hidden layers.")
    width: int = Field(300, ge=1, le=16384, description="Units in each hidden layer.")
    activation: Literal["tanh", "relu"] = Field("tanh", description="The hidden layers' activation.")
    dropout: float = Field(0, ge=0, lt=1, description="The share of each layer's inputs dropped in training.")


class Encoder(nn.Module):
    def __init__(self, width: int, options: Options) -> None:
        super().__init__()
        inputs = [width] + [options.width] * (options.layers - 1)
        self.layers = nn.ModuleList(Linear(size, options.width, options.activation) for size in inputs)
        self.dropout = options.dropout

    def forward(self, vectors: Tensor, groups: Tensor) -> Tensor:
        for layer in self.layers:
            vectors = layer(nn.functional.dropout(vectors, self.dropout, self.training))
        return vectors


class Mlp(Head):
    """A multilayer perceptron."""

    options: Options

    def build(self, width: int, n_classes: int) -> Network:
        return Network(
            Encoder(width, self.options), Linear(self.options.width, n_classes), self.options.width
        )
