"""A linear model on lags, for the real-data examples to compare against."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from ctplan import DummyPlanner
from ctplan.metrics import draw_windows


def lagged(panel, n_lags):
    """Each row's recent readings and treatments, with the treatment it starts."""
    roles = panel.roles
    by_subject = panel.row_subjects
    readings = panel.table[list(roles.measured)].groupby(by_subject).ffill()
    columns = readings.join(panel.table[list(roles.treatments)])
    lags = [columns.groupby(by_subject).shift(lag) for lag in range(n_lags)]
    static = panel.table[list(roles.static)].select_dtypes("number")
    return pd.concat([*lags, static], axis=1, ignore_index=True)


def compare_one_step(planner, train, test, n_lags=4):
    """Return the one-step RMSE of three forecasters on the same held-out steps."""
    (outcome,) = train.roles.outcomes
    inputs = lagged(train, n_lags)
    following = train.table[outcome].groupby(train.row_subjects).shift(-1)
    known, fill = following.notna(), inputs.median()
    linear = LinearRegression().fit(inputs[known].fillna(fill), following[known])
    on_lags = linear.predict(lagged(test, n_lags).fillna(fill))

    planners = {
        "planner": planner,
        "no change": DummyPlanner(random_state=0).fit(train),
    }
    errors = []
    for history, treatments, target in draw_windows(
        test, 1, n_rounds=test.n_rows.max()
    ):
        forecasts = {
            name: each.predict(history, treatments)[outcome].to_numpy()
            for name, each in planners.items()
        }
        starts = test.first_rows[test.subjects.get_indexer(history.subjects)]
        forecasts["linear on lags"] = on_lags[starts + history.n_rows - 1]
        errors.append(pd.DataFrame(forecasts).sub(target[outcome].to_numpy(), axis=0))
    return np.sqrt(np.square(pd.concat(errors)).mean())
