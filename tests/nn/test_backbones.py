import pytest
import torch
from torch.testing import assert_close

from ctplan.nn.actin import DualModule
from ctplan.nn.attention import Architecture
from ctplan.nn.backbones import Recurrent
from ctplan.nn.crn import CRN
from ctplan.nn.ct import Streams
from ctplan.nn.edct import EDCT, Encoder
from ctplan.nn.head import count_features
from ctplan.nn.layout import Batch, Layout
from ctplan.nn.rmsn import RMSN
from ctplan.training import seeded

LAYOUT = Layout(
    n_outcomes=1,
    n_static=2,
    max_horizon=6,
    change_scales=(1.0, 1.0),
    change_limits=((-99.0, 99.0),) * 2,
    reversions=(0.0, 0.0),
    intervals=(1.0, 1.0),
    longest_gaps=(99.0, 99.0),
    typical_ages=(0.0, 0.0),
    jumpy=(False, False),
    n_options=(0,),
    action_means=(0.5,),
    action_scales=(0.3,),
    knots=(),
)
SIZE = count_features(LAYOUT)


def architecture(positions="relative"):
    return Architecture(8, 2, 2, 3, positions, 0.1, 0.1)


BACKBONES = {
    "lstm": lambda: Recurrent(SIZE, 8, LAYOUT.n_actions),
    "ct": lambda: Streams(LAYOUT, architecture(), True),
    "ct fixed": lambda: Streams(LAYOUT, architecture("fixed"), False),
    "ct absolute": lambda: Streams(LAYOUT, architecture("absolute"), True),
    "edct": lambda: Encoder(LAYOUT, architecture()),
    "actin": lambda: DualModule(LAYOUT, 8, 0.1),
}


@pytest.fixture(params=BACKBONES)
def case(request):
    with seeded(0):
        inputs = torch.randn(3, 14, SIZE), torch.randn(3, 14, LAYOUT.n_actions)
        return BACKBONES[request.param]().eval(), *inputs


def test_a_summary_depends_on_the_past_and_never_on_the_future(case):
    backbone, features, actions = case
    summary, _ = backbone.read(features.requires_grad_(), actions.requires_grad_())
    summary[:, 6, 0].sum().backward()
    assert features.grad[:, 5].any()
    assert not features.grad[:, 7:].any()
    assert actions.grad is None or not actions.grad[:, 7:].any()


def test_a_cached_rollout_equals_the_uncached_one(case):
    backbone, features, actions = case
    expected, _ = backbone.read(features, actions)
    lengths = torch.tensor([0, 4, 9])
    _, memory = backbone.read(features[:, :9], actions[:, :9], lengths)
    for step in range(5):
        now = torch.arange(3), lengths + step
        inputs = (
            x[now][:, None, None].expand(-1, 2, -1, -1) for x in (features, actions)
        )
        summary, memory = backbone.extend(*inputs, memory)
        assert_close(summary[:, 1, 0], expected[now], atol=1e-5, rtol=0)


@pytest.mark.parametrize("forecast_covariates", [True, False])
@pytest.mark.parametrize(
    "build",
    [
        lambda **shared: CRN(LAYOUT, 8, 0, 1, **shared),
        lambda **shared: RMSN(LAYOUT, 8, 0, True, **shared),
        lambda **shared: EDCT(
            LAYOUT, architecture(), balancing="reversal", balance=1, **shared
        ),
    ],
)
def test_a_decoder_is_trained_on_what_it_computes_in_a_rollout(
    build, forecast_covariates
):
    with seeded(0):
        model = build(forecast_covariates=forecast_covariates).eval()
        for parameter in model.parameters():
            parameter.data.normal_(std=0.3)
        values, doses = torch.randn(2, 20, 2), torch.rand(2, 20, 1)
        batch = Batch(
            values,
            values < 9,
            doses,
            doses < 9,
            values[:, 0],
            torch.full((2,), 20),
            0 * values,
        )
        model.stage, steps = "decoder", model.prepare(batch)
        expected, _, depths = model.forecast_steps(steps)
    origin = int(depths.argmax()) + 1
    state = model.encode(**batch.head(origin + 1)._asdict())
    for step in range(origin, origin + 6):
        state, change, _ = model.transition(state, steps.actions[:, step, None])
        assert_close(change.mean[:, 0], expected.mean[:, step], atol=1e-4, rtol=0)
        state = model.observe(state, values[:, step + 1, None] - state.level)
