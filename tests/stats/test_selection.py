"""Stability selection on many columns, against scikit-learn's path on all of them."""

import numpy as np
from sklearn.linear_model import lars_path
from sklearn.preprocessing import scale

from service.stats.sample import Sample
from service.stats.selection import select
from tests.simulated import linear


def test_screening_the_columns_selects_the_same_ones():
    rng = np.random.default_rng(0)
    x, y = linear(rng, 160, 4000, shared=0.5)
    first = rng.random((2, 160)) < 0.5
    found = select(Sample(x, y[:, None]), first, 0.5, 0.75, lambda *_: None)
    counts = np.zeros(4000)
    for rows in [*first, *~first]:
        path = lars_path(scale(x[rows]), scale(y[rows]), method="lasso", max_iter=80)[2] != 0
        entry = np.where(path.any(1), path.argmax(1), np.inf)
        counts[entry.argsort()[: found.per_half]] += 1
    assert found.frequency[:, 0].tolist() == (counts / 4).tolist()
