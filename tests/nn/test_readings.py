import torch
from torch.testing import assert_close

from ctplan.nn.layout import Batch
from ctplan.nn.readings import Readings, sum_between_readings, track


def test_tracking_a_sequence_equals_advancing_step_by_step():
    generator = torch.Generator().manual_seed(0)
    observed = torch.rand(4, 9, 3, generator=generator) < 0.5
    values = torch.randn(4, 9, 3, generator=generator) * observed
    scales = torch.tensor([0.5, 1, 2])
    tracked, _ = track(Batch(values, observed, *[None] * 4, values.abs()), scales)
    readings = Readings(*torch.zeros(3, 4, 3), torch.ones(4, 3), torch.zeros(4, 3))
    for step in range(9):
        now = values[:, step]
        readings = readings.advance(now, observed[:, step], now.abs(), scales)
        assert_close(readings.features(), tracked.features()[:, step])


def test_changes_are_summed_across_a_gap():
    observed = torch.tensor([0, 1, 0, 0, 1, 1], dtype=torch.bool)[None, :, None]
    zeros = torch.zeros(1, 6, 1)
    _, anchors = track(Batch(zeros, observed, *[None] * 4, zeros), torch.ones(1))
    increments = torch.tensor([1.0, 2, 4, 8, 16])[None, :, None, None]
    totals = sum_between_readings(increments, anchors)
    assert totals.ravel().tolist() == [1, 14, 14, 14, 16, 0]
