"""Fast torch pieces that the core trains with and that plugins may use."""

from fair_core.nn.compute import Compute, seeded
from fair_core.nn.layers import Linear, linear, reverse_gradient
from fair_core.nn.logistic import Logistic, fit_logistic
from fair_core.nn.network import Activations, Network

__all__ = [
    "Activations",
    "Compute",
    "Linear",
    "Logistic",
    "Network",
    "fit_logistic",
    "linear",
    "reverse_gradient",
    "seeded",
]
