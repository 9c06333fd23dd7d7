import json
from urllib.parse import parse_qsl

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.api.forms import to_fields
from service.errors import ClearfitError
from service.schemas.problems import parse_request
from service.schemas.requests import (
    ComparisonsRequest,
    ImportancesRequest,
    PredictionsRequest,
    ReportsRequest,
)
from service.schemas.shape import shape_of


def read(model, query):
    return to_fields(parse_qsl(query, keep_blank_values=True), shape_of(model))


@pytest.mark.parametrize(
    ("model", "query", "expected"),
    [
        (ReportsRequest, "target=2020&id=true", {"target": "2020", "id": "true"}),
        (ReportsRequest, "features=1&features[]=b", {"features": ["1", "b"]}),
        (ReportsRequest, 'features=["a","b"]', {"features": ["a", "b"]}),
        (ReportsRequest, "features=[lr]h_*&exclude={a}", {"features": "[lr]h_*", "exclude": "{a}"}),
        (ReportsRequest, "group=False", {"group": False}),
        (ReportsRequest, "group=true", {"group": "true"}),
        (ReportsRequest, "group=no", {"group": "no"}),
        (ReportsRequest, "seed=007&level=9e-1&top=", {"seed": 7, "level": 0.9}),
        (ReportsRequest, "positive_class=1", {"positive_class": 1}),
        (ReportsRequest, "positive_class=01", {"positive_class": "01"}),
        (ReportsRequest, "missing_values=-9&missing_values=x", {"missing_values": [-9, "x"]}),
        (ReportsRequest, "missing_values=[]", {"missing_values": []}),
        (ReportsRequest, "delimiter=%20&sheet=2", {"delimiter": " ", "sheet": "2"}),
        (ReportsRequest, "test_confounds=true", {"test_confounds": True}),
        (ReportsRequest, "test_confounds=site", {"test_confounds": "site"}),
        (PredictionsRequest, "covariance=on&quantiles=0.1", {"covariance": True, "quantiles": 0.1}),
        (ImportancesRequest, "feature_groups=auto", {"feature_groups": "auto"}),
        (ImportancesRequest, 'feature_groups={"a":"b*"}', {"feature_groups": {"a": "b*"}}),
        (
            ComparisonsRequest,
            'models=ols&models={"kind":"ridge"}',
            {"models": ["ols", {"kind": "ridge"}]},
        ),
    ],
)
def test_text_is_converted_as_the_schema_says(model, query, expected):
    fields = read(model, query)
    assert json.dumps(fields) == json.dumps(expected)
    parse_request(model, json.dumps(fields).encode())


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("targt=y", "Did you mean 'target'?"),
        ("seed=1&seed=2", "`seed` is given more than once"),
        ("model={kind:ridge}", "`model` is not valid JSON"),
        ("features=['a','b']", "`features` is not valid JSON"),
    ],
)
def test_a_bad_field_is_named(query, words):
    with pytest.raises(ClearfitError) as caught:
        read(ReportsRequest, query)
    assert words in caught.value.detail


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ({"modle": "ols"}, "Unknown field `modle`. Did you mean 'model'?"),
        ({"cv": {"fold": 3}}, "Unknown field `cv.fold`. Did you mean 'folds'?"),
        (
            {"model": {"kind": "ridge", "cv": {"shufle": True}}},
            "Unknown field `model.cv.shufle`. Did you mean 'shuffle'?",
        ),
        (
            {"model": {"kind": "ridge", "l1_ratio": 1}},
            "Unknown field `model.l1_ratio`. The fields are: kind, penalty, cv.",
        ),
        (
            {"where": {"colum": "a", "op": "missing"}},
            "Unknown field `where.colum`. Did you mean 'column'?",
        ),
        (
            {
                "model": {
                    "kind": "gaussian_process",
                    "kernel": {"type": "sum", "terms": ["rbf", {"type": "rbf", "lengthscale": 1}]},
                }
            },
            "Unknown field `model.kernel.terms[1].lengthscale`. Did you mean 'length_scale'?",
        ),
        ({"folds": 5}, "Unknown field `folds`. It is `cv.folds`."),
        (
            {"kernel": "rbf"},
            "Unknown field `kernel`. It goes in the object `model`, as `model.kernel`.",
        ),
        (
            {"model": {"kind": "logistic", "C": 1}},
            "Unknown field `model.C`. The penalty is `model.penalty`, as 1/C.",
        ),
        ({"alpha": 1}, "Unknown field `alpha`. The penalty is `model.penalty`."),
        ({"level": "0.9"}, '`level` should be a number, not "0.9".'),
        ({"seed": True}, "`seed` should be a whole number, not true."),
        ({"group": True}, "`group` should be text or false, not true."),
        ({"model": 3}, "`model` should be an object, not 3."),
        ({"data": {"x": 1}}, "`data.x` should be a list, not 1."),
        ({"where": [{"op": "missing"}]}, "`where[0].column` is required."),
        (
            {"model": {"kind": "lasso", "penalty": [1, "a"]}},
            '`model.penalty[1]` should be a number, not "a".',
        ),
        (
            {"model": {"kind": "ridge", "penalty": -1}},
            "`model.penalty` should be greater than or equal to 0, not -1.",
        ),
    ],
)
def test_a_request_that_does_not_fit_is_explained_in_its_own_terms(body, detail):
    with pytest.raises(ClearfitError) as caught:
        parse_request(ReportsRequest, json.dumps(body).encode())
    assert caught.value.detail == detail


NAMES = st.sampled_from([*shape_of(ReportsRequest).fields, "kind", "kernel", "type", "op"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4) | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(NAMES, VALUES)
def test_any_field_is_accepted_or_refused_by_name(name, value):
    text = value if isinstance(value, str) else json.dumps(value)
    for fields in (
        lambda: {name: value},
        lambda: to_fields([(name, text)], shape_of(ReportsRequest)),
    ):
        detail = name
        try:
            parse_request(ReportsRequest, json.dumps(fields()).encode())
        except ClearfitError as error:
            detail = error.detail
        assert name in detail
