"""
The outcome's density under each treatment
==========================================

Two treatments can have similar means and very different risks. The dashed curves are
the true densities.
"""

import numpy as np

from ctplan.datasets import PolynomialNormal
from ctplan.density import InterventionalFlow

source = PolynomialNormal(shift=1.5)
X, y, _ = source.sample(1000, random_state=0)
flow = InterventionalFlow(random_state=0).fit(X, y)

ax = flow.plot().ax_
grid = np.linspace(*ax.get_xlim(), 200)
for arm in (0, 1):
    ax.plot(grid, np.exp(source.log_density(grid, arm)), "--", color=f"C{arm}")
    print(f"Chance of a negative outcome in arm {arm}: {flow.cdf(0, arm):.2f}")

# %%
# The share of rows for which each density is an extrapolation:

flow.overlap_.round(2)
