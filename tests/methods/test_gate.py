import pytest
import torch
from methods.cases import assert_same_with_gradients, task_of

from fair_core import State, load_plugin
from fair_core.nn import Activations
from fair_methods.during.gate import Gate
from fair_methods.post.gate_soft import GateSoft, soft_gates


def gated(n_groups, strength=1.0):
    """A network whose groups' encoders have drifted apart, and some rows for it."""
    torch.manual_seed(0)
    network = load_plugin("head", "mlp")(width=7).build(5, 3)
    Gate(strength=strength).setup(task_of([[1] * n_groups]), network)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return network, torch.randn(40, 5)


def mixed(encoder, vectors, gates):
    rows = [
        encoder.shared(row, None)
        + sum(share * own(row, None) for share, own in zip(gate, encoder.own, strict=True))
        for row, gate in zip(vectors, gates, strict=True)
    ]
    return torch.stack(rows)


@pytest.mark.parametrize("path", ["routed", "dense"])
def test_each_row_adds_its_groups_encoder_and_an_unknown_one_their_mean(path):
    network, vectors = gated(3, strength=0.5)
    groups = torch.tensor([0, 2, -1, 2] * 10)
    gates = {0: [0.5, 0, 0], 2: [0, 0, 0.5], -1: [1 / 6] * 3}
    expected = mixed(network.encoder, vectors, [gates[group] for group in groups.tolist()])
    ours, direction = getattr(network.encoder, path)(vectors, groups), torch.randn(40, 7)
    assert_same_with_gradients(
        (ours * direction).mean(), (expected * direction).mean(), list(network.encoder.parameters())
    )


def test_soft_gates_worked_by_hand():
    torch.testing.assert_close(
        soft_gates(torch.tensor([0.2, 0.9])), torch.tensor([[0.8, 0.2], [0.9, 0.1], [0.5, 0.5]])
    )
    torch.testing.assert_close(soft_gates(torch.tensor([0.0, 0.6, 1]))[1], torch.tensor([0.3, 0.4, 0.3]))


@pytest.mark.parametrize("moves", [[0.2, 0.9], [0.0, 0.6, 1.0]])
def test_a_soft_mix_is_the_network_run_with_those_gates(moves):
    network, vectors = gated(len(moves))
    groups, moves = torch.arange(40) % (len(moves) + 1) - 1, torch.tensor(moves)
    soft = GateSoft().apply(State({"moves": moves}), Activations.of(network, vectors, groups))
    expected = mixed(network.encoder, vectors, soft_gates(moves)[groups])
    torch.testing.assert_close(soft.hidden, expected)
    torch.testing.assert_close(soft.logits, network.output(expected))
