import pytest
import torch

from ctplan.nn.policy import Policy


def test_the_probabilities_of_a_dose_and_of_options_each_total_one():
    policy = Policy(1, 4, (0, 3))
    with torch.no_grad():
        policy.network.output.bias.copy_(torch.tensor([1, 0, -1, 1.5, 2, 0.3, 0, -2]))
    doses = torch.linspace(0, 1, 501)
    treatments = torch.stack([doses, torch.arange(501.0) % 3], -1)
    dose, option = policy(treatments, torch.zeros(501, 1)).detach().exp().T
    assert dose[0] + dose[1:-1].sum() / 500 + dose[-1] == pytest.approx(1, abs=0.01)
    assert dose[0] > dose[-1] > 0
    assert option[:3].sum() == pytest.approx(1)
