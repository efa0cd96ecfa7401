"""
Bounds on one subject's counterfactual
======================================

What would an untreated subject's outcome have been under treatment? The data cannot
say exactly. The more curvature is penalised, the nearer the bounds come to the two
bijective answers.
"""

from ctplan.bounds import APID
from ctplan.datasets import TwoArms

treatment, y = TwoArms("multimodal").sample(random_state=0)
apid = APID(random_state=0).fit(treatment, y)
display = apid.plot(treatment=0, curvature_weight=[1, 10, 100])

# %%
# Each bound comes with the curvature that it took, and its distance from the data.

apid.predict_bounds([0.0, 1.0], treatment=0).transpose()
