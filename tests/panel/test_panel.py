import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.model_selection import KFold, train_test_split
from sklearn.utils import _safe_indexing, resample

from ctplan import Panel

ROLES = {"subject": "id", "time": "day", "treatments": "mg", "outcomes": "pain"}


@pytest.fixture
def visits():
    return pd.DataFrame(
        {
            "id": list("aaabbcccd"),
            "day": [0, 1, 2, 5, 7, 0, 1, 2, 3],
            "mg": np.arange(9.0),
            "pain": np.arange(9.0) * 2,
            "sex": list("fffmmfffm"),
        }
    )


def test_row_order_index_and_blank_rows_do_not_matter(visits):
    blank = pd.DataFrame(index=[99], columns=visits.columns, dtype=float)
    forms = [
        visits.sample(frac=1, random_state=0),
        visits.set_index(["id", "day"]),
        visits[visits.columns[::-1]].assign(note="extra"),
        pd.concat([visits, visits.iloc[[1]]]),
        pd.concat([visits, blank]),
        visits.convert_dtypes(),
        visits.astype({"pain": str, "day": str}),
    ]
    for form in forms:
        table = Panel(form, **ROLES).table
        assert_frame_equal(table, Panel(visits, **ROLES).table, check_dtype=False)


def test_the_table_is_neither_changed_nor_shared(visits):
    original = visits.copy()
    panel = Panel(visits, **ROLES)
    assert_frame_equal(visits, original)
    visits.loc[0, "mg"] = -1
    assert panel.table.loc[0, "mg"] == 0


def test_splitters_keep_subjects_whole(visits):
    panel = Panel(visits, **ROLES)
    splits = [train_test_split(panel, random_state=0)] + [
        [_safe_indexing(panel, part) for part in fold] for fold in KFold(2).split(panel)
    ]
    for train, test in splits:
        assert sorted([*train.subjects, *test.subjects]) == list("abcd")
        assert len(train.table) + len(test.table) == len(visits)
    assert len(resample(panel, n_samples=9, random_state=0)) == 9


def test_a_subject_id_of_several_columns(visits):
    sites = pd.concat([visits.assign(site=2), visits.assign(site=1)])
    panel = Panel(sites, **ROLES | {"subject": ["site", "id"]})
    assert panel.subjects[:2].tolist() == [(1, "a"), (1, "b")]
    values = pd.Series(range(8), panel.subjects)
    assert panel.align(values.swaplevel()[::-1], "target").tolist() == list(range(8))


def test_until_takes_one_time_or_one_for_each_subject(visits):
    panel = Panel(visits, **ROLES)
    assert panel.until(1).table["id"].tolist() == list("aacc")
    each = pd.Series({"d": 3, "c": 0, "b": 6, "a": 1})
    assert panel.until(each).n_rows.tolist() == [2, 1, 1, 1]


def test_one_row_is_a_valid_panel(visits):
    assert Panel(visits[:1], **ROLES).shape == (1,)


def test_a_static_value_written_once_applies_to_the_subject(visits):
    sparse = visits.assign(sex=visits["sex"].where(visits.index.isin([1, 3, 7, 8])))
    assert Panel(sparse, **ROLES, static="sex").table["sex"].tolist() == list(
        "fffmmfffm"
    )


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("pain", "0Hi", "'pain' must hold numbers.*'0Hi' for subject 'a' at day 1"),
        ("pain", "1,5", "'1,5' for subject 'a' at day 1"),
        ("pain", np.inf, "infinite value for subject 'a' at day 1"),
        ("day", 0, "repeated rows for subject 'a' at day 0"),
        ("day", "01/02/2024", "'01/02/2024' for subject 'a'.*day and month"),
        ("id", None, "'id' is empty in row 1"),
        ("sex", "m", "'sex' changes for subject 'a' at day 1"),
    ],
)
def test_a_bad_cell_is_named(visits, column, value, message):
    table = visits.astype({column: object})
    table.loc[1, column] = value
    with pytest.raises(ValueError, match=message):
        Panel(table, **ROLES, static="sex")


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"outcomes": "Pian"}, "missing the column 'Pian'.*Did you mean 'pain'"),
        ({"covariates": "mg"}, "'mg' is listed more than once"),
        ({"treatments": []}, "treatments is empty"),
        ({"treatment_timing": "during"}, "must be 'after'"),
    ],
)
def test_bad_roles_are_named(visits, roles, message):
    with pytest.raises(ValueError, match=message):
        Panel(visits, **ROLES | roles)
