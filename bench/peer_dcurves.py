"""Prints dcurves' best time in seconds, and then its net benefits, on a file of y and then p."""

import sys
import timeit

import numpy as np
import pandas as pd
from dcurves import dca

y, p = np.fromfile(sys.argv[1]).reshape(2, -1)
data = pd.DataFrame({"y": y, "p": p})


def curve() -> pd.DataFrame:
    return dca(data, "y", ["p"], thresholds=np.arange(1, 100) / 100)


found = curve()
print(min(timeit.repeat(curve, number=1, repeat=2)))
print(*found.net_benefit[found.model == "p"], sep="\n")
