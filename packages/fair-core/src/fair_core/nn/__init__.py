"""Fast torch pieces that the core trains with and that plugins may use."""

from fair_core.nn.compute import Compute, empty, seeded
from fair_core.nn.layers import Linear, linear, matmul, reverse_gradient
from fair_core.nn.logistic import Logistic, fit_logistic
from fair_core.nn.network import Activations, Network

__all__ = [
    "Activations",
    "Compute",
    "Linear",
    "Logistic",
    "Network",
    "empty",
    "fit_logistic",
    "linear",
    "matmul",
    "reverse_gradient",
    "seeded",
]
