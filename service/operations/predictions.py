"""Predictions for new rows, with their distributions and, given the target, their scores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from service.errors import Invalid
from service.operations import scoring
from service.operations.encoding import Encoding
from service.operations.entries import check_size, each_repeated, entries, merged, row_entries
from service.operations.study import Study
from service.operations.workspace import Workspace
from service.schemas.predictions import Predictions
from service.schemas.requests import PredictionsRequest
from service.stats.arrays import Floats, correlation, ratio
from service.stats.estimate import over_units
from service.stats.joint import draws, joint_covariance
from service.stats.predictive import Predictive, Student, covered, interval

MOST_JOINT_ROWS = 1000
Read = Callable[[Callable[[Predictive, Floats], Floats]], Floats]
"""Applies a function of a distribution and its rows' targets, giving (rows, outputs)."""


def predictions(request: PredictionsRequest, workspace: Workspace) -> Predictions:
    """What the model expects of each row of `new_data`, with an interval for a new observation.

    Where the rows have the target, each also gets a `z` and a `centile`, and the model its scores.
    """
    study = Study(request, workspace)
    outputs, rows, overall = predict(study, request)
    return study.answer(Predictions, outputs=outputs, predictions=rows, overall_scores=overall)


def predict(study: Study, request: PredictionsRequest) -> tuple[list[Any], list[Any], Any]:
    cohort, model, encoding = study.cohort, study.model, study.fitted.encoding
    n, count = cohort.sample.y.shape
    _check(study, request, n)
    size = n * count * (1 + (len(request.quantiles or ()) + request.samples) // 10)
    check_size(size, study.workspace.limits, "Send fewer rows at a time.")
    study.workspace.reserve(size * 5e-6 + model.seconds(n, variance=True))
    distribution = model.distribution(study.z)
    mean = model.respond(model.scores(study.z)) if distribution is None else distribution.mean
    y = cohort.sample.y if cohort.has_target else None

    def read(what: Callable[[Predictive, Floats], Floats]) -> Floats:
        assert distribution is not None
        found = what(distribution, cohort.sample.y)
        return found if found.shape == mean.shape else np.broadcast_to(found, mean.shape)

    spread = isinstance(distribution, Student)
    columns = row_columns(
        encoding, mean, y, None if distribution is None else read, spread, study.level
    )
    if not model.classes and np.isnan(columns["upper"][0]).any():
        study.warn(*no_interval(distribution is None))
    flags = study.extrapolation(every_row=True)
    if flags is None:
        study.warn("unknown_support", "Imported weights do not say what rows they were fitted on.")
    columns["extrapolation"] = each_repeated([None] * n if flags is None else flags.tolist(), count)
    parts = [study.fitted.outputs]
    if distribution is not None:
        parts += _on_request(study, request, distribution, columns)
    overall = None
    if y is not None:
        columns["scored"] = cohort.known & study.unseen.mask[:, None]
        parts.append(cohort_scores(study, mean))
        parts.append(_interval_scores(study, distribution, columns, parts[-1]))
        overall = scoring.overall(y[study.unseen.mask], mean[study.unseen.mask], model.classes)
    return merged(*parts), row_entries(cohort.selection, encoding.outputs, **columns), overall


def row_columns(
    encoding: Encoding, mean: Floats, y: Floats | None, read: Read | None, sd: bool, level: float
) -> dict[str, Any]:
    """What predictions and out-of-fold predictions both say of a row."""
    columns: dict[str, Any] = {"mean": mean}
    if encoding.classes:
        columns.update(probability=mean, predicted_class=_likeliest(encoding, mean))
    else:
        upper = mean * np.nan if read is None else read(lambda d, _: interval(d, level)[1])
        columns.update(lower=2 * mean - upper, upper=upper)
    if read is not None and sd:
        for name in ("sd", "model_sd", "noise_sd"):
            columns[name] = read(lambda d, _, name=name: getattr(d, name))  # type: ignore[misc]
    if y is None:
        return columns
    columns["observed"] = y
    if encoding.classes:
        columns["observed_class"] = _likeliest(encoding, y)
    elif read is None:
        columns.update(z=mean * np.nan, centile=mean * np.nan)
    else:
        columns["z"] = ratio(y - mean, read(lambda d, _: d.sd))
        columns["centile"] = 100 * read(lambda d, values: d.cdf(values))
    return columns


def no_interval(imported: bool) -> tuple[str, str]:
    if imported:
        return (
            "no_interval",
            "Imported weights carry no record of their errors, so give no interval.",
        )
    return "no_interval", (
        "Too few independent rows were fitted for a conformal interval at this level (95% takes "
        "19). Lower `level`, or use `bayesian_linear`."
    )


def cohort_scores(study: Study, predicted: Floats) -> list[Any]:
    """For each output, on the rows that have it and that the model never saw."""
    sample, baseline, found = study.cohort.sample, study.fitted.target_mean, []
    for k in range(sample.y.shape[1]):
        rows = study.unseen.mask & study.cohort.known[:, k]
        if not rows.any():
            found.append({"scores": None})
            study.warn("no_score", "No row both has the target and is new to the model.")
            continue
        y, units = sample.y[rows, k : k + 1], None if sample.groups is None else sample.groups[rows]
        guess = y.mean(0) if baseline is None else baseline[k]
        estimate = partial(over_units, units=units)
        found += scoring.scored(
            y, predicted[rows, k : k + 1], guess, sample.classes, estimate, study.level
        )
        if np.ptp(y) == 0:
            study.warn("no_score", "Some scores need scored rows whose targets differ.")
    return found


def _likeliest(encoding: Encoding, chances: Floats) -> list[str | None]:
    codes = (chances[:, 0] > 0.5).astype(np.intp) if chances.shape[1] == 1 else chances.argmax(1)
    labels = np.array([*encoding.classes, None], object)[
        np.where(np.isnan(chances[:, 0]), -1, codes)
    ]
    return each_repeated(labels.tolist(), chances.shape[1])


def _interval_scores(
    study: Study, distribution: Predictive | None, columns: dict[str, Any], scored: list[Any]
) -> list[Any]:
    """Coverage. It also adds the density's scores to `scored`."""
    if study.model.classes:
        return [{}] * len(scored)
    y, rows, fitted = columns["observed"], columns["scored"], study.fitted

    def means(values: Floats) -> Floats:
        return ratio(np.where(rows, values, 0).sum(0), rows.sum(0))

    if isinstance(distribution, Student):
        assert fitted.target_mean is not None and fitted.target_sd is not None
        flat = Student(fitted.target_mean, 0 * fitted.target_sd, fitted.target_sd, np.array(np.inf))
        density = means(distribution.log_density(y))
        more = entries(
            log_predictive_density=density,
            msll=means(flat.log_density(y)) - density,
            crps=means(distribution.crps(y)),
        )
        for output, extra in zip(scored, more, strict=True):
            output["scores"] = output["scores"] and output["scores"] | extra
    alike = [
        correlation(columns["z"][own, k], y[own, k]) if own.sum() > 2 else np.nan
        for k, own in enumerate(rows.T)
    ]
    held = y * np.nan if distribution is None else covered(distribution, y, study.level)
    return entries(coverage=means(held), z_target_correlation=np.array(alike))


def _on_request(
    study: Study, request: PredictionsRequest, distribution: Predictive, columns: dict[str, Any]
) -> list[list[Any]]:
    """Adds to `columns`, and gives what is added to the outputs."""
    if request.quantiles:
        found = {repr(q): distribution.quantile(q) for q in request.quantiles}
        columns["quantiles"] = entries(**found)
        if any(np.isnan(each[0]).any() for each in found.values()):
            study.warn(
                "no_quantile", "Too few rows were fitted for so extreme a conformal quantile."
            )
    if request.exceeds is not None:
        columns["exceedance_probability"] = distribution.survival(request.exceeds)
    if not (request.covariance or request.samples):
        return []
    assert isinstance(distribution, Student)
    joint = joint_covariance(study.model, study.z, distribution)
    if request.samples:
        drawn = draws(distribution, joint, request.samples, study.rng())
        columns["samples"] = drawn.reshape(-1, request.samples).tolist()
    return [entries(covariance=joint.tolist())] if request.covariance else []


def _check(study: Study, request: PredictionsRequest, rows: int) -> None:
    model, joint = study.model, request.covariance or request.samples
    if not all(0 < q < 1 for q in request.quantiles or ()):
        raise Invalid("invalid_request", "Each of `quantiles` must lie between 0 and 1.")
    density = model.posterior is not None or bool(model.processes)
    if (request.quantiles or request.exceeds is not None) and not density and model.errors is None:
        raise Invalid(
            "no_distribution",
            "`quantiles` and `exceeds` need a model that was fitted here to a number target.",
        )
    if joint and not density:
        raise Invalid(
            "no_distribution",
            "`covariance` and `samples` need a joint distribution. Use `bayesian_linear`, "
            "`gaussian_process` or `ols`.",
        )
    if joint and rows > MOST_JOINT_ROWS:
        raise Invalid(
            "too_many_rows",
            f"`covariance` and `samples` take at most {MOST_JOINT_ROWS:,} rows, not {rows:,}.",
        )
    if joint:
        cells = rows * len(model.intercept) * (rows * request.covariance + request.samples)
        check_size(cells, study.workspace.limits, "Ask for fewer rows or `samples`.")
        study.workspace.reserve(cells * 2e-7 + rows**3 * 3e-10 * len(model.intercept))
