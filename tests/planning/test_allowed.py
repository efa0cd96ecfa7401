import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ctplan.panel import Dose
from ctplan.planning._allowed import Allowed

TENTHS = st.integers(0, 10).map(lambda n: n / 10)


@settings(max_examples=200)
@given(
    levels=st.sets(TENTHS, min_size=1, max_size=4),
    limits=st.lists(
        st.tuples(TENTHS, TENTHS).map(sorted) | st.just([0, 1]), min_size=4, max_size=4
    ),
    last=TENTHS | st.just(np.nan),
    change=TENTHS | st.just(np.inf),
    budget=TENTHS.map(lambda share: 4 * share) | st.just(np.inf),
    discrete=st.booleans(),
)
def test_feasibility_and_repair_agree_with_enumeration(
    levels, limits, last, change, budget, discrete
):
    levels = np.array(sorted(levels)) if discrete else np.arange(11) / 10
    low, high = np.array(limits, dtype=float).T

    def satisfied(plans):
        steps = np.abs(np.diff(plans, prepend=last))
        within = (
            (plans >= low - 1e-9) & (plans <= high + 1e-9) & ~(steps > change + 1e-9)
        )
        return within.all(axis=1) & (plans.sum(axis=1) <= budget + 1e-9)

    every = np.array(list(itertools.product(levels, repeat=4)))
    by_subject = np.array([[last], [change], [budget]])
    allowed = Allowed(
        Dose("a", 0, 1),
        low[None],
        high[None],
        levels if discrete else None,
        *by_subject,
    )
    assert allowed.tighten()[0] == satisfied(every).any()
    if satisfied(every).any():
        repaired = allowed.repair(every[None].copy())[0]
        assert satisfied(repaired).all()
        assert np.allclose(repaired[satisfied(every)], every[satisfied(every)])
