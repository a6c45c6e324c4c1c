"""Times Python's fastest ways to a bin table or an AUC, on a file of y and then p.

Each line has a tool's name, its best time in seconds, and its answer: the AUC, or the bins'
mean predictions, rates and standard errors.
"""

import os
import sys
import timeit
from collections.abc import Callable

os.environ["POLARS_MAX_THREADS"] = "2"

import numpy as np
import polars as pl
from fast_histogram import histogram1d
from rapidstats.metrics import roc_auc

BINS = 10
y, p = np.fromfile(sys.argv[2]).reshape(2, -1)
frame = pl.DataFrame({"y": y, "p": p})


def table(n: np.ndarray, expected: np.ndarray, events: np.ndarray) -> np.ndarray:
    rate = events / n
    return np.concatenate([expected / n, rate, np.sqrt(rate * (1 - rate) / (n - 1))])


def numpy_sorts() -> np.ndarray:
    every, of_events = np.sort(p), np.sort(p[y == 1])
    ends = np.arange(1, BINS + 1) * len(p) // BINS
    events = np.diff(np.searchsorted(of_events, every[ends - 1], "right"), prepend=0)
    n = np.diff(ends, prepend=0)
    return table(n, np.add.reduceat(every, ends - n), events)


def numpy_counts() -> np.ndarray:
    bins = (p * BINS).astype(np.intp)
    return table(*(np.bincount(bins, weights) for weights in (None, p, y)))


def histograms() -> np.ndarray:
    return table(*(histogram1d(p, BINS, (0, 1), weights) for weights in (None, p, y)))


def polars_by(key: pl.Expr) -> Callable[[], np.ndarray]:
    sums = pl.len(), pl.col("p").sum(), pl.col("y").sum()
    query = frame.lazy().group_by(key.alias("bin")).agg(*sums).sort(pl.col("p") / pl.col("len"))
    return lambda: table(*query.collect().drop("bin").to_numpy().T)


def numpy_auc() -> float:
    events, others = np.sort(p[y == 1]), np.sort(p[y == 0])
    below = sum(np.searchsorted(others, events, side).sum() for side in ("left", "right"))
    return below / 2 / len(events) / len(others)


peers = {
    "count": {
        "NumPy": numpy_sorts,
        "Polars": polars_by(pl.col("p").bin_quantiles(BINS, labels=False, right_closed=True)),
    },
    "width": {
        "NumPy": numpy_counts,
        "fast-histogram": histograms,
        "Polars": polars_by((pl.col("p") * BINS).cast(pl.Int32)),
    },
    "auc": {"NumPy": numpy_auc, "rapidstats": lambda: roc_auc(frame["y"], frame["p"])},
}
for name, peer in peers[sys.argv[1]].items():
    answer = np.atleast_1d(peer())
    print(name, np.median(timeit.repeat(peer, number=1, repeat=5)), *answer)
