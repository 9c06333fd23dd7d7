"""A fit completed with what its held-out errors show: its intervals, and whether it predicts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from service.stats.arrays import Floats, ratio, sums_by
from service.stats.estimate import Estimate, over_units
from service.stats.learner import Fit, HeldOut, Learner, inner_splits
from service.stats.model import GroupCalibration, Model
from service.stats.posterior import Posterior
from service.stats.predictive import Student
from service.stats.sample import Sample
from service.stats.scaler import without_confounds
from service.stats.splits import Plan

_MOST_ERRORS = 4000


@dataclass(frozen=True)
class Calibrated:
    model: Model
    gain: Estimate
    """The share of the baseline's held-out loss that the model removes, for each output."""


def with_posterior(fit: Fit) -> Model:
    return fit.model if fit.posterior is None else replace(fit.model, posterior=fit.posterior())


def calibrate(learner: Learner, sample: Sample, fit: Fit, seed: int) -> Calibrated:
    model, held = with_intervals(learner, sample, fit, seed)
    return Calibrated(model, gain(sample, held or held_out(learner, sample, fit, seed)))


def is_checked_by_folds(learner: Learner, sample: Sample) -> bool:
    """Whether a distribution's own width cannot be taken on trust."""
    return learner.has_distribution and (sample.groups is not None or learner.overfits(sample))


def with_intervals(
    learner: Learner, sample: Sample, fit: Fit, seed: int
) -> tuple[Model, HeldOut | None]:
    """The model with its predictive distribution, and the held-out predictions if that took any."""
    model = with_posterior(fit)
    if is_checked_by_folds(learner, sample):
        again = learner if learner.overfits(sample) else learner.frozen(model)
        held, scale = _refit(again, sample, seed, scales=True)
        return replace(model, calibration=_by_groups(sample, fit, model, held, scale)), held
    if learner.has_distribution or sample.classes:
        return model, None
    held = held_out(learner, sample, fit, seed)
    return replace(model, errors=_widened(_conformal_errors(sample, held), held.freedom)), held


def held_out(learner: Learner, sample: Sample, fit: Fit, seed: int) -> HeldOut:
    if fit.held_out is not None:
        return fit.held_out()
    return _refit(learner.frozen(fit.model), sample, seed, scales=False)[0]


def gain(sample: Sample, held: HeldOut) -> Estimate:
    """Each unit is read as a fold of its own, which doubles the variance of a plain mean."""
    alone = sample.groups is None and len(held.rows) <= len(sample)
    units = None if alone else sample.units[held.rows]
    return over_units(held.skill(sample), units, 1 / max(sample.unit_count - 1, 1))


def _refit(learner: Learner, sample: Sample, seed: int, scales: bool) -> tuple[HeldOut, Floats]:
    """Ten folds; and, if asked, the scale of each held-out row's predictive distribution."""
    folds = inner_splits(sample, Plan(folds=10), seed)
    means, widths = [], [np.empty((0, sample.y.shape[1]))]
    fits = learner.fit_all(sample.take(fold.train) for fold in folds)
    for fold, (_, fit) in zip(folds, fits, strict=True):
        z = fit.model.scaler(sample.take(fold.test))
        means.append(fit.model.scores(z))
        if scales:
            distribution = with_posterior(fit).distribution(z)
            assert isinstance(distribution, Student)
            widths.append(distribution.sd)
    return HeldOut.by_fold(sample, folds, np.concatenate(means)), np.concatenate(widths)


def _by_groups(
    sample: Sample, fit: Fit, model: Model, held: HeldOut, sd: Floats
) -> GroupCalibration:
    """Widen predictive SDs to what held-out groups need, with Satterthwaite's df for that."""
    errors = sample.y[held.rows] - held.predicted
    # A fold whose targets are all equal finds no noise at all.
    sd = np.maximum(sd, 0.1 * sd.mean(0) + 1e-12 * np.abs(errors).max(0))
    squares = over_units(ratio(errors, sd, 0.0) ** 2, sample.units[held.rows])
    most = max(sample.unit_count - 1, 1)
    df = np.nan_to_num(2 * ratio(squares.value, squares.se) ** 2, nan=most)
    found = GroupCalibration(np.sqrt(np.maximum(squares.value, 1)), np.clip(df, 1, len(sample)))
    if model.posterior is None or model.repeats != "cluster_robust":
        return found
    assert model.penalty is not None
    if fit.held_out is not None:
        held = fit.held_out()
    se = _jackknife(sample, fit.standardised(sample), held, model.posterior, model.penalty)
    return replace(found, weight_se=se, weight_df=float(most))


def _jackknife(
    sample: Sample, z: Floats, held: HeldOut, posterior: Posterior, penalty: Floats
) -> Floats:
    """Weights' errors from leaving out each group, plus the prior's part of the posterior.

    Leaving out group g moves the weights by P Z[g]' e[g], where e are its held-out errors and
    P = (Z'Z + penalty I)^-1. The penalty's bias adds noise^2 penalty P^2.
    """
    basis, count = posterior.basis, sample.unit_count
    rotated, errors = (z @ basis)[held.rows], sample.y[held.rows] - held.predicted
    if sample.confounds is not None:
        errors = without_confounds(errors, sample.confounds[held.rows])[0]
    inverse = 1 / (posterior.eigenvalues[:, None] + penalty)
    prior = replace(posterior, variances=posterior.variances * penalty * inverse)
    variance = prior.weight_variance()
    for k in range(len(penalty)):
        moves = sums_by(sample.units[held.rows], rotated * errors[:, [k]]) * inverse[:, k]
        variance[:, k] += ((basis @ (moves.T @ moves)) * basis).sum(1) * (count - 1) / count
    return np.sqrt(np.maximum(variance, 0))


def _conformal_errors(sample: Sample, held: HeldOut) -> Floats:
    """Held-out errors in order, thinned to as many as there are independent ones."""
    errors = np.abs(sample.y[held.rows] - held.predicted)
    units = sample.units[held.rows]
    sizes = np.bincount(units)
    count = int((sizes > 0).sum())
    if count == len(errors) <= _MOST_ERRORS:
        return np.sort(errors, axis=0)
    effective = ratio(errors.var(0), over_units(errors, units).se ** 2, count).min()
    rows = len(np.unique(held.rows)) if sample.groups is not None else count
    kept = int(min(np.clip(np.nan_to_num(effective), count, rows), _MOST_ERRORS))
    levels = (np.arange(kept) + 0.5) / kept
    thinned: Floats = np.quantile(
        errors, levels, axis=0, weights=1 / sizes[units], method="inverted_cdf"
    )
    return thinned


def _widened(errors: Floats, freedom: Floats | None) -> Floats:
    """Errors of few degrees of freedom stretch as Student's t does."""
    if freedom is None or (freedom == freedom[-1]).all():
        return errors
    levels = np.linspace(0.5, 1, len(errors) + 2)[1:-1, None]
    steps: Floats = special.stdtrit(np.maximum(freedom, 1), levels)
    return errors * ratio(steps[:, :-1], steps[:, -1:])
