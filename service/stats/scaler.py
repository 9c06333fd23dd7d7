"""What every fit does to its features first: impute, remove confounds, standardise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.errors import Invalid
from service.stats.arrays import Floats, ratio
from service.stats.products import by_rows, column_squares
from service.stats.sample import Sample


@dataclass(frozen=True)
class Scaler:
    mean: Floats
    sd: Floats
    """After confounds are removed (ddof 0). A constant column has 0, and maps to 0."""
    confound_mean: Floats | None = None
    confound_slopes: Floats | None = None
    """(confound columns, p)"""

    @cached_property
    def inverse_sd(self) -> Floats:
        return ratio(1.0, self.sd, 0.0)

    def __call__(self, sample: Sample) -> Floats:
        if sample.confounds is None or self.confound_mean is None:
            return _deviations(sample.x, self.mean, self.inverse_sd)
        assert self.confound_slopes is not None
        z = _deviations(sample.x, self.mean)
        z -= _deviations(sample.confounds, self.confound_mean) @ self.confound_slopes
        z *= self.inverse_sd
        return z


def standardise(sample: Sample) -> tuple[Scaler, Floats]:
    """Learn a scaler from these rows alone, and apply it to them."""
    mean, z, sd = _centre(sample.x)
    confound_mean = slopes = None
    if sample.confounds is not None:
        confound_mean, confounds, confound_sd = _centre(sample.confounds)
        unit = ratio(1.0, confound_sd, 0.0)
        slopes = unit[:, None] * (np.linalg.pinv(confounds * unit, rcond=1e-10) @ z)
        z -= confounds @ slopes
        left = _rms(z)
        sd = np.where(left > 1e-9 * sd, left, 0.0) * (sd > 0)
    scaler = Scaler(mean, sd, confound_mean, slopes)
    by_rows(lambda rows: np.multiply(z[rows], scaler.inverse_sd, out=z[rows]), z)
    return scaler, z


def _centre(x: Floats) -> tuple[Floats, Floats, Floats]:
    mean = np.ones(len(x)) @ x / len(x)
    gaps = bool(np.isnan(mean).any())
    if gaps:
        mean = ratio(np.nansum(x, axis=0), (~np.isnan(x)).sum(0), 0.0)
    z = _deviations(x, mean, gaps=gaps)
    sd = _rms(z)
    # Where the spread is tiny beside the mean, the mean's rounding error is part of it.
    close = np.flatnonzero(sd < 1e-4 * np.abs(mean))
    if len(close):
        mean[close] += z[:, close].sum(0) / (~np.isnan(x[:, close])).sum(0)
        z[:, close] = _deviations(x[:, close], mean[close])
        z[:, close] -= z[:, close].mean(0)
        left = _rms(z[:, close])
        sd[close] = np.where(left > 1e-15 * np.abs(mean[close]), left, 0.0)
    return mean, z, sd


def _deviations(x: Floats, mean: Floats, scale: Floats | None = None, gaps: bool = True) -> Floats:
    z = np.empty(x.shape)

    def fill(rows: slice) -> None:
        part = np.subtract(x[rows], mean, out=z[rows])
        if gaps and np.isnan(part.sum()):
            part[np.isnan(part)] = 0.0
        if scale is not None:
            part *= scale

    by_rows(fill, z)
    return z


def _rms(z: Floats) -> Floats:
    rms: Floats = np.sqrt(column_squares(z) / len(z))
    extreme = np.flatnonzero(~((rms > 1e-140) & (rms < 1e140)))
    if len(extreme):  # their squares leave the range of a float
        size = np.abs(z[:, extreme]).max(0)
        if not (size < 1e300).all():
            raise Invalid("value_out_of_range", "A feature reaches 1e300. Change its units.")
        rms[extreme] = size * np.sqrt((ratio(z[:, extreme], size, 0.0) ** 2).mean(0))
    return rms


def standardised(columns: Floats) -> Floats:
    """Columns with mean 0 and SD 1. A constant one is all 0."""
    _, z, sd = _centre(columns)
    return z * ratio(1.0, sd, 0.0)


def without_confounds(y: Floats, confounds: Floats | None) -> tuple[Floats, int]:
    """Centred `y` less its fit on the confounds, and the degrees of freedom that this took."""
    centred = y - y.mean(0)
    if confounds is None:
        return centred, 0
    z = standardised(confounds)
    slopes, _, rank, _ = np.linalg.lstsq(z, centred, rcond=1e-10)
    return centred - z @ slopes, int(rank)
