import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ctplan import Panel, PanelTransformer
from ctplan.datasets import FeedbackSimulator, TumorSimulator
from ctplan.panel import Sequences

nan = np.nan


def make_panel(timing="after", static=(), **columns):
    table = pd.DataFrame(
        {"id": [1, 1, 1, 1, 2, 2], "t": [0, 1, 2, 4, 0, 1]}
        | {"a": [0.0, 2, 4, 8, 1, 6], "y": [1.0, nan, 3, 4, nan, 2]}
        | columns
    )
    roles = {"subject": "id", "time": "t", "treatments": "a", "outcomes": "y"}
    return Panel(table, **roles, static=static, treatment_timing=timing)


@pytest.mark.parametrize(
    ("timing", "expected"),
    [
        ("after", [nan, 0, 2 / 4, 4 / 4, nan, nan, 1 / 4]),
        ("before", [0, 2 / 8, 4 / 8, nan, 8 / 8, 1 / 8, 6 / 8]),
    ],
)
def test_each_step_holds_the_treatment_that_led_to_it(timing, expected):
    sequences = PanelTransformer().fit_transform(make_panel(timing))
    assert_allclose(sequences.treatments[:, 0], expected)


def test_missing_cells_and_steps_are_masked_not_filled():
    tensors = PanelTransformer().fit_transform(make_panel()).padded()
    assert tensors["observed"][..., 0].tolist() == [[1, 0, 1, 0, 1], [0, 1, 0, 0, 0]]
    assert not tensors["values"][~tensors["observed"]].any()
    assert tensors["lengths"].tolist() == [5, 2]


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ([0, 5, 5, 0, 5, 0], (0, 5)),
        ([True, False, True, True, False, True], (False, True)),
        (["Yes", "no", "YES ", "Yes", "no", "No"], ("no", "Yes")),
        (["b", "a", "c", "b", "B", "a"], ("a", "b", "c")),
        (pd.Categorical([3, 1, 2, 1, 1, 1], categories=[9, 3, 2, 1]), (1, 2, 3)),
    ],
)
def test_options_are_found_in_their_commonest_spelling(column, labels):
    transformer = PanelTransformer().fit(make_panel("before", a=column))
    assert transformer.treatments_[0].labels == labels


def test_stray_text_does_not_turn_a_dose_into_options():
    with pytest.raises(ValueError, match="'2mg' for subject 1 at t 1"):
        PanelTransformer().fit(make_panel(a=["0", "2mg", "4", "8", "1", "6"]))


def test_an_unknown_option_is_refused_but_an_unknown_static_label_is_not():
    options = list("xyxyxy")
    transformer = PanelTransformer().fit(
        make_panel(static="s", a=options, s=list("uuuuvv"))
    )
    new = make_panel(static="s", a=options, s=list("uuuuww"))
    assert_array_equal(transformer.transform(new).static, [[1, 0], [0, 0]])
    with pytest.raises(ValueError, match=r"'z' for subject 1 at t 1.*never seen"):
        transformer.transform(make_panel(static="s", a=list("xzxyxy"), s="u"))


def test_each_learned_thing_can_be_overridden():
    panel = make_panel(static="s", a=[0, 1, 0, 1, 0, 1], s=[7, 7, 7, 7, 9, 9])
    transformer = PanelTransformer(
        step=0.5,
        kinds={"a": "dose"},
        ranges={"a": (0, 4)},
        scales={"y": "log"},
        categories={"s": [9, 8, 7]},
        fill_values={"y": 1.0},
    )
    sequences = transformer.fit_transform(panel)
    assert sequences.lengths.tolist() == [9, 3]
    assert np.nanmax(sequences.treatments) == 0.25
    assert transformer.scales_["y"].knee is not None
    assert_array_equal(sequences.static, [[0, 0, 1], [1, 0, 0]])
    assert sequences.values[0, 0] == 0
    with pytest.raises(ValueError, match="Did you mean 'y'"):
        PanelTransformer(scales={"Y": "log"}).fit(panel)


def test_the_scale_follows_the_data():
    tumors = TumorSimulator(random_state=0).sample(300)
    assert (tumors.table["volume"] == 0).any()
    scale = PanelTransformer().fit(tumors).scales_["volume"]
    assert scale.knee is not None
    assert_allclose(scale.decode(scale.encode([0, 1e-3, 900])), [0, 1e-3, 900], 0, 1e-9)

    additive = FeedbackSimulator(random_state=0).sample(300)
    shifted = additive.table.assign(y=additive.table["y"] + 30)
    fitted = PanelTransformer().fit(Panel(shifted, **vars(additive.roles)))
    assert fitted.scales_["y"].knee is None


def test_a_panel_with_other_roles_is_refused():
    with pytest.raises(ValueError, match="treatment_timing='before', but training"):
        PanelTransformer().fit(make_panel()).transform(make_panel("before"))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(2, 12))
def test_segments_hold_each_transition_once(lengths, limit):
    lengths = np.array(lengths)
    steps = np.zeros((lengths.sum(), 1))
    whole = Sequences(
        steps, steps, lengths[:, None], lengths.cumsum() - lengths, lengths
    )
    pieces = whole.segments(limit)
    assert pieces.lengths.max() <= limit
    assert_array_equal(
        pieces.head(pieces.lengths - 1).rows, whole.head(whole.lengths - 1).rows
    )
