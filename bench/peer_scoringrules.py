"""Prints scoringrules' best time in seconds, and then the mean CRPS and pinball losses.

The file has the outcomes, and then each case's draws in turn. The time is that of the CRPS alone,
by the fastest estimator of the empirical distribution's.
"""

import sys
import timeit
from functools import partial

import numpy as np
import scoringrules as sr

cases = int(sys.argv[2])
values = np.fromfile(sys.argv[1])
y, draws = values[:cases], values[cases:].reshape(cases, -1)


def crps(estimator: str) -> float:
    return sr.crps_ensemble(y, draws, estimator=estimator, backend="numba").mean()


found = crps("qd")
alike = [name for name in ("qd", "int") if np.isclose(crps(name), found)]
print(min(min(timeit.repeat(partial(crps, name), number=1, repeat=2)) for name in alike))
print(found)
probs = np.arange(1, 10) / 10
for prob, quantile in zip(probs, np.quantile(draws, probs, axis=1)):
    print(sr.quantile_score(y, quantile, prob).mean())
