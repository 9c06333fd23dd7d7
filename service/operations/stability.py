"""Whether weights and patterns would come out the same on other rows."""

from typing import Any

import numpy as np

from service.errors import Invalid
from service.operations import notices
from service.operations.entries import check_size, directions, entries, merged
from service.operations.study import Study
from service.operations.targets import check_classes
from service.operations.training import Training, fewest_rows
from service.operations.workspace import Workspace
from service.schemas.features import Stability
from service.schemas.requests import StabilityRequest
from service.stats import refits, selection, splits
from service.stats import stability as spread_of
from service.stats.arrays import Bools, Floats, means_by, ratio
from service.stats.halves import Halves, half_seconds
from service.stats.refits import PATTERNS, WEIGHTS
from service.stats.stability import MEASURES, SHUFFLED_SPLITS, SplitHalf, Spread
from service.tables.numbers import spell
from service.tables.wording import counted, listed, quoted

_SINGULARS = ("weight", "pattern", "target_correlation")
_UNSTABLE_SHARE = 0.2
_UNSTABLE_CORRELATION = 0.8


class SmallHalves(Invalid):
    def __init__(self, cause: str) -> None:
        super().__init__("too_few_rows", f"{cause} `method: bootstrap` refits on more rows.")
        self.cause = cause


def stability(request: StabilityRequest, workspace: Workspace) -> Stability:
    """How well weights, patterns and plain correlations agree between refits on other rows.

    `split_half` compares disjoint halves, beside the same with the target shuffled. `bootstrap`
    redraws the rows. `selection` counts how often the lasso picks each feature first.
    """
    by = request.split_by
    if by is not None and request.method != "split_half":
        raise Invalid("invalid_request", "`split_by` belongs to the method `split_half`.")
    study = Study(request, workspace, [by] if by else [])
    study.refuse_new_data("For another cohort's pattern and score, use `patterns`.")
    training = study.training
    check_size(
        training.sample.y.shape[1] * len(training.encoding.names) * 3,
        workspace.limits,
        "Use fewer targets.",
    )
    if request.method == "selection":
        outputs, columns = _selection(study, request)
    elif request.method == "bootstrap":
        workspace.reserve(2 * request.repeats * training.fit_seconds())
        full = refits.describe(study.fit, training.sample)
        learner = training.learner.warm(study.model, training.sample)
        watch = study.watch("refitting")
        spread = spread_of.bootstrap(
            learner, training.sample, full, request.repeats, study.rng(), watch
        )
        outputs, columns = [{}] * full.shape[2], _columns(study, spread)
        warn_unstable(study, spread)
    elif by is None:
        found = split_half(study, request.repeats, request.top)
        outputs, columns = agreements(study, found), _columns(study, found.spread)
        warn_unstable(study, found.spread)
    else:
        outputs, columns = _given_halves(study, by, request.top)
    return study.answer(
        Stability,
        method=request.method,
        outputs=merged(study.fitted.outputs, outputs),
        features=training.encoding.entries(**columns),
    )


def split_half_seconds(training: Training, repeats: int) -> float:
    controls = SHUFFLED_SPLITS if repeats == 1 else min(repeats, SHUFFLED_SPLITS)
    fits = 2 * (repeats + controls)
    return fits * half_seconds(training.learner, training.sample)


def split_half(study: Study, repeats: int, top: int, first: Bools | None = None) -> SplitHalf:
    training, rng = study.training, study.rng()
    sample, learner = training.sample, training.learner
    study.workspace.reserve(split_half_seconds(training, repeats))
    if first is None:
        first = splits.halves(sample, repeats, rng)
    smaller = int(np.minimum(first.sum(1), (~first).sum(1)).min())
    if smaller < (fewest := fewest_rows(learner, sample)):
        whole = "" if sample.groups is None else ", as groups are kept whole"
        raise SmallHalves(
            f"`{training.kind.kind}` needs {fewest:,} rows here, and a half has {smaller:,}{whole}."
        )
    full = refits.describe(study.fit, sample)
    fits = Halves(learner.warm(study.model, sample), sample, study.training_z)
    return spread_of.split_half(fits, full, first, top, rng, study.watch("fitting halves"))


def agreements(study: Study, found: SplitHalf) -> list[Any]:
    def measures(values: Floats) -> list[Any]:
        """From (splits, measures, outputs)."""
        known = (~np.isnan(values)).sum(0)
        filled = np.where(known, values, 0)
        quantile = np.nanquantile if np.isnan(filled).any() else np.quantile
        ends = quantile(filled, [(1 - study.level) / 2, (1 + study.level) / 2], axis=0)
        lower, upper = np.where(known, ends, np.nan)
        mean = ratio(np.nansum(values, axis=0), known)
        return entries(
            **{
                name: entries(mean=mean[m], lower=lower[m], upper=upper[m])
                for m, name in enumerate(MEASURES)
            }
        )

    columns = {
        f"{name}s": merged(
            measures(found.agreement[:, :, at]),
            entries(shuffled=measures(found.shuffled[:, :, at])),
        )
        for at, name in _described(study)
    }
    empty = np.isnan(found.agreement[:, -1, PATTERNS])
    study.warnings += notices.about(
        "undefined_pattern",
        np.asarray(empty.any(0)),
        study.fitted.encoding.outputs,
        f"In up to {empty.sum(0).max():,} of {counted(len(empty), 'split')}, a half's output for "
        "{} is the same in every row. Agreement is measured on the other splits, if there are any.",
    )
    if found.spread.estimate.shape[1] < 3:
        study.warn("too_few_features", "A correlation across features needs at least 3 of them.")
    return entries(**columns)


def warn_unstable(study: Study, spread: Spread) -> None:
    share = spread.unstable_share(study.level)
    study.warnings += notices.about(
        "unstable_weights",
        share > _UNSTABLE_SHARE,
        study.fitted.encoding.outputs,
        f"For {{}}, features whose sign changes between refits carry "
        f"{np.nan_to_num(share).max():.0%} of the squared weights. Read only weights whose own "
        "direction is determined.",
    )


def _described(study: Study) -> list[tuple[int, str]]:
    return list(enumerate(_SINGULARS))[study.model.weights is None :]


def _columns(study: Study, spread: Spread, halves: Floats | None = None) -> dict[str, Any]:
    lower, upper = spread.interval(study.level)
    signs = spread.directions(study.level, study.fitted.predicts & (halves is None))
    columns = {}
    for at, name in _described(study):
        both = {} if halves is None else {"halves": halves[:, at].reshape(2, -1).T.tolist()}
        columns[name] = entries(
            estimate=spread.estimate[at],
            lower=lower[at],
            upper=upper[at],
            sign_agreement=spread.sign_agreement[at],
            direction=directions(signs[at]),
            **both,
        )
    study.warnings += notices.about(
        "undefined_pattern",
        np.isnan(spread.estimate[PATTERNS, 0]),
        study.fitted.encoding.outputs,
        "The model's output for {} is the same in every row, so it has no pattern.",
    )
    return columns


def _given_halves(study: Study, by: str, top: int) -> tuple[list[Any], dict[str, Any]]:
    training = study.training
    first, labels = _sides(training, by)
    for side in (first, ~first):
        half = training.sample.take(np.flatnonzero(side))
        check_classes(half, training.encoding.classes, training.recipe.get("group"))
    found = split_half(study, 1, top, first[None])
    outputs = agreements(study, found)

    def strongest(values: Floats) -> list[str]:
        order = np.argsort(-np.abs(values), kind="stable")[:top]
        return [training.encoding.title(j) for j in order if abs(values[j]) > 0]

    for k, output in enumerate(outputs):
        output["halves"] = [
            {
                "label": label,
                "rows": int(side.sum()),
                "strongest": strongest(
                    own[PATTERNS if study.model.weights is None else WEIGHTS, :, k]
                ),
                "strongest_patterns": strongest(own[PATTERNS, :, k]),
            }
            for label, side, own in zip(labels, (first, ~first), found.first_pair, strict=True)
        ]
    study.warnings += notices.about(
        "unstable_weights",
        found.agreement[0, 0, WEIGHTS] < _UNSTABLE_CORRELATION,
        training.encoding.outputs,
        f"For {{}}, the two halves' weights correlate below {_UNSTABLE_CORRELATION}.",
    )
    study.warn("no_interval", "One pair of halves gives no interval or direction for a feature.")
    return outputs, _columns(study, found.spread, found.first_pair)


def _sides(training: Training, by: str) -> tuple[Bools, list[str]]:
    name, values, labels = training.extra(by)
    distinct = np.unique(values)
    labels = [labels[int(value)] if labels else spell(value) for value in distinct[:9].tolist()]
    if len(distinct) != 2:
        raise Invalid(
            "invalid_split",
            f"`split_by` needs two values, and {quoted(name)} has {len(distinct):,}: "
            f"{listed(labels)}. `where` can keep two of them.",
        )
    first, groups = values == distinct[0], training.sample.groups
    if groups is not None and (both := int((means_by(groups, first * 1.0) % 1 > 0).sum())):
        raise Invalid(
            "group_in_both_halves",
            f"{counted(both, 'group')} have rows on both sides of {quoted(name)}, which inflates "
            "the halves' agreement. Split by group, or send `group: false` to accept that.",
        )
    return first, labels


def _selection(study: Study, request: StabilityRequest) -> tuple[list[Any], dict[str, Any]]:
    sample = study.training.sample
    if study.kind == "gaussian_process":
        raise Invalid(
            "no_weights",
            "`selection` follows the lasso's path, which says nothing of a Gaussian process. Use "
            "`split_half`, or a kernel with `ard`.",
        )
    each = 3e-3 + sample.x.size * (1e-8 + 1e-9 * sample.x.shape[1] ** 0.5)
    study.workspace.reserve(request.repeats * sample.y.shape[1] * each)
    first = splits.halves(sample, request.repeats, study.rng())
    watch = study.watch("selecting in halves")
    found = selection.select(sample, first, request.max_false, request.cutoff, watch)
    outputs = entries(
        selected_per_half=[found.per_half] * len(found.index),
        false_selection_bound=[found.false_bound] * len(found.index),
        stability_index=found.index,
    )
    chosen = found.frequency >= request.cutoff - 1e-12
    return outputs, {"selection_frequency": found.frequency, "selected": chosen}
