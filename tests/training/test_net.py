from dataclasses import dataclass

import numpy as np
import pytest
import torch

from ctplan.training import seeded, train
from ctplan.training._batches import Batches


@dataclass
class Numbers:
    values: np.ndarray

    @property
    def lengths(self):
        return np.maximum(self.values, 1)

    def __len__(self):
        return len(self.values)

    def __getitem__(self, key):
        return Numbers(self.values[key])

    def padded(self):
        return {"values": torch.tensor(self.values, dtype=torch.float32)}


class Mean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = torch.nn.Parameter(torch.zeros(()))

    def forward(self, values):
        return (values - self.mean).square().mean()


def fit(module, training=3.0, validation=3.0, **settings):
    defaults = {"max_epochs": 60, "batch_size": 2, "learning_rate": 0.05}
    defaults |= {
        "weight_decay": 0,
        "averaging": 0.9,
        "patience": 5,
        "device": "cpu",
        "verbose": False,
    }
    data = Numbers(np.full(8, training)), Numbers(np.full(2, validation))
    with seeded(0):
        return train(module, *data, **defaults | settings)


def test_training_converges():
    module = Mean()
    fit(module)
    assert module.mean.item() == pytest.approx(3, abs=0.05)


def test_it_stops_early_at_the_weights_that_validate_best():
    module = Mean()
    history = fit(module, validation=1.0)
    assert len(history) < 25
    assert module.mean.item() == pytest.approx(1, abs=0.15)


def test_a_nan_loss_is_an_error():
    with pytest.raises(FloatingPointError, match="became nan in epoch 1"):
        fit(Mean(), training=np.nan)


def test_ctrl_c_stops_the_caller_too():
    class Interrupted(Mean):
        def forward(self, values):
            if self.mean > 1:
                raise KeyboardInterrupt
            return super().forward(values)

    with pytest.raises(KeyboardInterrupt):
        fit(Interrupted())


def test_the_progress_bar_counts_epochs(capsys):
    fit(Mean(), max_epochs=3, verbose=True)
    assert "3/3" in capsys.readouterr().err


def test_batches_cover_every_example_and_keep_long_ones_together():
    lengths = np.array([1, 100] * 8)
    batches = Batches(Numbers(lengths), batch_size=4, shuffle=True)
    for _ in range(2):
        seen = sorted(inputs["values"].tolist() for inputs, _ in batches)
        assert seen == [[1] * 4] * 2 + [[100] * 4] * 2
