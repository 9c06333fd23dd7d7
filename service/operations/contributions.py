"""Why the model says what it does of each row."""

from typing import Any

import numpy as np

from service.errors import Invalid
from service.operations.entries import check_size, entries, merged, row_entries
from service.operations.fitted import IMPORTED
from service.operations.study import Study
from service.operations.workspace import Workspace
from service.schemas.predictions import Contributions
from service.schemas.requests import ContributionsRequest
from service.stats import contributions as shapley
from service.stats.arrays import Floats

_EFFORT = 2e8
"""Kernel values that the default number of draws may take. It is a count, so a replay agrees."""


def contributions(request: ContributionsRequest, workspace: Workspace) -> Contributions:
    """Each feature's share of how far a row's prediction lies from the mean prediction.

    These are interventional Shapley values. They describe the model, not the world: a feature
    that only cancels noise in another has contributions too.
    """
    study = Study(request, workspace)
    model, z, encoding = study.model, study.z, study.encoding
    blocks, resolved = encoding.blocks, {}
    size = len(z) * len(encoding.outputs) * len(blocks)
    check_size(size, workspace.limits, "Send fewer rows in `new_data`.")
    workspace.reserve(size * 3e-7)
    if model.weights is not None:
        if study.kind == IMPORTED:
            _background(study)
        found = shapley.of_linear(model, z, blocks)
    elif shapley.is_exact(model):
        found = shapley.of_quadratic(model, z, _background(study), blocks)
    else:
        each = 2 * size * len(model.processes[0].weights)
        draws = resolved["samples"] = request.samples or int(np.clip(_EFFORT / each, 16, 1024))
        step = model.seconds(len(z)) / (6 if model.processes[0].kernel.type == "rbf" else 1)
        workspace.reserve(2 * draws * len(blocks) * step)
        watch = study.watch("drawing orders")
        found = shapley.sampled(model, z, _background(study), blocks, draws, study.rng(), watch)

    def by_feature(values: Floats) -> list[Any]:
        rows = values.reshape(-1, len(blocks)).tolist()
        return [dict(zip(encoding.features.names, row, strict=True)) for row in rows]

    scores = model.scores(z)
    columns: dict[str, Any] = {"mean": scores, "contributions": by_feature(found.values)}
    if model.classes:
        columns["probability"] = model.respond(scores)
    if found.errors is not None:
        columns["contribution_errors"] = by_feature(found.errors)
    if study.has_new_data:
        study.extrapolation()
    return study.answer(
        Contributions,
        resolved,
        method="exact" if found.errors is None else "sampled",
        outputs=merged(study.fitted.outputs, entries(base_value=found.base)),
        predictions=row_entries(study.cohort.selection, encoding.outputs, **columns),
    )


def _background(study: Study) -> Floats:
    if study.has_training:
        return study.training_z
    if len(study.z) < 2:
        raise Invalid(
            "too_few_rows",
            "An imported model has no rows of its own to compare with. Send several in `new_data`.",
        )
    study.warn("new_background", "An imported model is compared with the mean over `new_data`.")
    return study.z
