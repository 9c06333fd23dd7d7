"""Rows that repeat a record or a subject, and so carry less than their number suggests."""

from dataclasses import replace

import numpy as np

from service.stats.arrays import Floats, Ints, means_by, some_of
from service.stats.sample import Sample


def record_codes(values: list[Floats]) -> Ints:
    """One code for each set of rows that are equal in all these arrays, from its first row."""
    codes = np.arange(len(values[0]))
    if _all_differ(values[0][:, 0]):
        return codes
    # A random projection finds the few candidates without sorting whole rows.
    rng = np.random.default_rng(0)
    few = np.hstack([part[:, :: max(1, part.shape[1] // 8)] for part in values])
    keys = (np.nan_to_num(few) * rng.normal(size=few.shape[1])).sum(1)
    if _all_differ(keys):
        return codes
    _, code, counts = np.unique(keys, return_inverse=True, return_counts=True)
    seen: dict[bytes, int] = {}
    candidates = np.flatnonzero(counts[code] > 1)
    for row, record in zip(
        candidates, np.hstack([part[candidates] for part in values]) + 0.0, strict=True
    ):
        codes[row] = seen.setdefault(record.tobytes(), int(row))
    return codes


def _all_differ(values: Floats) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] > ordered[:-1]).all())


def copies_are_telling(sample: Sample) -> bool:
    """Whether two subjects are most unlikely to have equal rows by chance.

    The chance that two rows agree is taken as the product of that for each column, with
    a wide margin since columns are not independent.
    """
    rows = some_of(len(sample), 1000)
    columns = np.hstack([sample.x[rows, :50], sample.y[rows]])
    columns = np.unique(np.nan_to_num(columns), axis=0)
    log_chance = 0.0
    for column in columns.T:
        counts = np.unique(column, return_counts=True)[1]
        log_chance += np.log(((counts * (counts - 1)).sum() + 1) / len(column) ** 2)
    return bool(2 * np.log(len(sample)) + log_chance < np.log(1e-3))


def independent_rows(sample: Sample) -> tuple[Sample, str | None]:
    """The rows that a Bayesian fit may take as independent, and the name of the treatment.

    Where the target barely varies within groups, a group's rows are one observation.
    """
    if sample.groups is None:
        return sample, None
    y = means_by(sample.groups, sample.y)
    within = ((sample.y - y[sample.groups]) ** 2).sum(0) / (len(sample) - len(y))
    if len(y) < 4 or (within > 0.05 * sample.y.var(0)).any():
        return sample, "cluster_robust"
    confounds = None if sample.confounds is None else means_by(sample.groups, sample.confounds)
    x = means_by(sample.groups, sample.x)
    return replace(sample, x=x, y=y, confounds=confounds, groups=None, time=None), "group_means"
