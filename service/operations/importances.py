"""Four meanings of a feature's importance."""

from typing import Any

import numpy as np

from service.errors import Invalid
from service.operations import scoring
from service.operations.entries import check_size, each_repeated, entries, merged
from service.operations.folds import folds
from service.operations.study import Study
from service.operations.workspace import Workspace
from service.schemas.features import Importances
from service.schemas.requests import ImportancesRequest
from service.stats import clusters, importance_costs, splits, validation
from service.stats.importance import SHUFFLES, Importance, Tally, Trial
from service.stats.learner import Fit
from service.stats.losses import Loss
from service.stats.sample import Blocks
from service.stats.scaler import standardise
from service.tables.wording import quoted

QUESTIONS = {
    "permutation": "How much worse does this fitted model do when the feature is shuffled?",
    "conditional": "How much worse does this fitted model do when the part of the feature that the "
    "others do not explain is shuffled?",
    "drop_column": "How much worse is a model that is refitted without the feature?",
    "single_feature": "How much better than the baseline is a model that has only this feature?",
}


def importances(request: ImportancesRequest, workspace: Workspace) -> Importances:
    """How much each feature matters to held-out predictions, in one of four senses.

    It is scored on `new_data` where that is given, and out of fold otherwise. `question` says
    what the chosen method answers.
    """
    study = Study(request, workspace, cv=request.cv)
    if study.has_new_data and request.cv is not None:
        raise Invalid("invalid_request", "Send `new_data` or `cv`, not both.")
    if study.has_new_data or not study.has_training:
        study.read_cohort(need_targets=True)
    encoding = study.encoding
    metric = scoring.metric_for(request.metric, len(encoding.classes))
    members = _groups(study, request)
    blocks = encoding.blocks
    if members is not None:
        blocks = Blocks.of([np.concatenate([blocks[j] for j in own]) for own in members.values()])
    count = len(encoding.outputs)
    check_size(len(blocks) * count, workspace.limits, "Use fewer targets or features.")
    resolved: dict[str, Any] = {"metric": metric}
    if study.has_new_data:
        found = _on_cohort(study, request.method, metric, blocks)
    else:
        found = _out_of_fold(study, request, metric, blocks, resolved)
    names = encoding.features.names if members is None else list(members)
    features = entries(
        name=each_repeated(names, count),
        output=encoding.outputs * len(names),
        importance=found.value,
        lower=found.lower,
        upper=found.upper,
    )
    if members is not None:
        for entry in features:
            entry["members"] = [encoding.features.names[j] for j in members[entry["name"]]]
    if np.isnan(found.lower[0]).any():
        study.warn(
            "no_interval",
            "An interval needs several independent rows or folds, with targets that differ.",
        )
    scores = entries(score=found.score, baseline_score=found.baseline_score)
    return study.answer(
        Importances,
        resolved,
        method=request.method,
        question=QUESTIONS[request.method],
        metric=metric,
        scored_on="new_data" if study.has_new_data else "out_of_fold",
        outputs=merged(study.fitted.outputs, scores),
        features=features,
    )


def _on_cohort(study: Study, method: str, metric: str, blocks: Blocks) -> Importance:
    rows = np.flatnonzero(study.unseen.mask)
    if len(rows) < 2:
        raise Invalid(
            "no_new_rows",
            f"Importances need at least 2 rows that are new to the model, and `new_data` has "
            f"{len(rows)}. Leave it out to score out of fold, or send `group: false` to count "
            "fitted rows too.",
        )
    whole, fit, learner = study.cohort.sample, Fit(study.model), None
    test = whole if len(rows) == len(whole) else whole.take(rows)
    size = len(test)
    if method not in SHUFFLES:
        learner, size = study.training.learner, len(study.training.sample)
    seconds = importance_costs.seconds(method, metric, study.kind, learner, size, test, len(blocks))
    study.workspace.reserve(seconds)
    if learner is not None:
        fit = study.fit
        if method == "drop_column" and learner.shares_work and fit.ridge is None:
            fit = learner.frozen(study.model).fit(study.training.sample)
    study.extrapolation()
    baseline = study.fitted.target_mean
    trial = Trial(
        fit,
        test,
        study.z if test is whole else study.z[rows],
        lambda: study.training.sample if study.has_training else test,
        learner,
        test.y.mean(0) if baseline is None else baseline,
    )
    tally = Tally(method, Loss.of(metric, test.y), blocks, study.rng())
    return tally.of_cohort(trial, study.level, study.watch("scoring features"))


def fold_seconds(study: Study, method: str, metric: str, blocks: Blocks) -> float:
    """Of one fold in ten, without its fit."""
    sample, learner = study.training.sample, study.training.learner
    seconds = importance_costs.seconds
    return seconds(method, metric, study.kind, learner, len(sample), sample, len(blocks), share=0.1)


def _out_of_fold(
    study: Study, request: ImportancesRequest, metric: str, blocks: Blocks, resolved: dict[str, Any]
) -> Importance:
    training = study.training
    each = training.fit_seconds() + fold_seconds(study, request.method, metric, blocks)
    found = folds(study, request.cv, each)
    resolved.update(found.resolved)
    sample = training.sample
    if metric == "auc" and not all(sample.has_classes_in(s.test) for s in found.splits):
        raise Invalid(
            "wrong_metric",
            "`auc` needs every class in every fold. Use fewer folds in `cv`, or `log_loss`.",
        )
    scored = sample.y[np.concatenate([split.test for split in found.splits])]
    tally = Tally(request.method, Loss.of(metric, scored), blocks, study.rng())
    added = map(tally.add_fold, validation.trials(training.learner, sample, found.splits))
    for done, _ in enumerate(added):
        study.workspace.progress(done + 1, len(found.splits), "scoring folds")
    return tally.of_folds(splits.overlap(found.splits), study.level)


def _groups(study: Study, request: ImportancesRequest) -> dict[str, list[int]] | None:
    """Each group's features, by their places."""
    asked, encoding = request.feature_groups, study.encoding
    names = encoding.features.names
    if not asked:
        return None
    if asked == "auto":
        if len(encoding.names) > clusters.MOST_FEATURES:
            raise Invalid(
                "too_many_features",
                f"`auto` clusters at most {clusters.MOST_FEATURES:,} features. Name the groups.",
            )
        sample = study.training.sample if study.has_training else study.cohort.sample
        study.workspace.reserve(len(encoding.names) ** 2 * (1e-7 + len(sample) * 5e-11))
        found = clusters.clusters(standardise(sample)[1], encoding.blocks)
        return {
            names[own[0]] + (f" and {len(own) - 1} more" if len(own) > 1 else ""): own.tolist()
            for own in found
        }
    assert isinstance(asked, dict)
    groups = {name: encoding.matching(own, f"feature_groups.{name}") for name, own in asked.items()}
    grouped = {place for own in groups.values() for place in own}
    rest = {name: [place] for place, name in enumerate(names) if place not in grouped}
    for name, own in groups.items():
        if not own or name in rest:
            fault = "has the name of a feature outside it" if own else "is empty"
            raise Invalid("invalid_request", f"In `feature_groups`, {quoted(name)} {fault}.")
    return groups | rest
