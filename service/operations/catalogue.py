"""Every operation that is served."""

from collections.abc import Callable
from typing import Any, get_type_hints

from service.operations.comparisons import comparisons
from service.operations.contributions import contributions
from service.operations.datasets import CREATE_DATASET, JOIN_DATASETS
from service.operations.effects import effects
from service.operations.importances import importances
from service.operations.models import create_model
from service.operations.operation import Operation
from service.operations.patterns import patterns
from service.operations.portable import import_model
from service.operations.predictions import predictions
from service.operations.reports import reports
from service.operations.stability import stability
from service.operations.validations import validations
from service.operations.weights import weights

# Made-up readings: `sensor` follows the dose and the room's drift, and `reference` only the drift.
_RECIPE = {
    "data": {
        "dose": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22],
        "sensor": [9, -4, 6, -5, 12, 5, 1, 17, 7, 14, 3, 19, 10, 22, 8, 18, 12, 27, 15, 26, 13, 23],
        "reference": [8, -7, 3, -9, 6, 0, -6, 9, -1, 4, -8, 6, -3, 8, -6, 2, -5, 8, -4, 6, -7, 1],
        "humidity": [4, 7, 5, 3, 8, 6, 4, 5, 7, 3, 6, 8, 5, 4, 7, 6, 3, 5, 8, 4, 6, 7],
    },
    "target": "dose",
}
_NEW = {"sensor": [14, 6], "reference": [2, -3], "humidity": [5, 6]}


def _operation(
    path: str, summary: str, run: Callable[..., Any], example: dict[str, Any], **options: Any
) -> Operation[Any, Any]:
    """The request and result are those in the function's signature."""
    hints = get_type_hints(run)
    return Operation(path, summary, run, hints["request"], hints["return"], example, **options)


OPERATIONS: tuple[Operation[Any, Any], ...] = (
    CREATE_DATASET,
    JOIN_DATASETS,
    _operation(
        "models",
        "Fit and store a model",
        create_model,
        _RECIPE | {"model": "bayesian_linear"},
        creates=True,
    ),
    _operation(
        "models/import",
        "Store a model from JSON",
        import_model,
        {"target": "dose", "weights": {"sensor": 0.99, "reference": -1.02}, "intercept": 0.1},
        creates=True,
    ),
    _operation("weights", "Weights", weights, _RECIPE | {"model": "ols"}, link="weights"),
    _operation("patterns", "Haufe patterns", patterns, _RECIPE, link="patterns"),
    _operation(
        "stability", "Stability of weights and patterns", stability, _RECIPE | {"repeats": 50}
    ),
    _operation(
        "importances", "Feature importances", importances, _RECIPE | {"method": "drop_column"}
    ),
    _operation(
        "predictions",
        "Predictive distributions",
        predictions,
        _RECIPE | {"model": "bayesian_linear", "new_data": _NEW},
        instant=True,
    ),
    _operation("validations", "Cross-validation", validations, _RECIPE | {"permutations": 99}),
    _operation(
        "comparisons",
        "Several models on the same folds",
        comparisons,
        _RECIPE | {"models": ["ridge", "bayesian_linear"]},
    ),
    _operation(
        "contributions", "Shapley values for each row", contributions, _RECIPE | {"new_data": _NEW}
    ),
    _operation("effects", "Partial dependence", effects, _RECIPE | {"of": ["sensor"]}),
    _operation("reports", "The whole report", reports, _RECIPE | {"repeats": 50}, link="report"),
)
