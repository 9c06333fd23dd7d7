import codecs
import gzip
import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.calls import CSV, TABLE, files_in, refused

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
LINE = {"target": "y", "weights": {"x": 2}, "intercept": 1}
ROWS = json.dumps([{"x": 1, "y": 2.5}, {"x": 2, "y": 3.5}, {"x": 3, "y": 7}])


@pytest.mark.parametrize(
    "sending",
    [
        {"content": CSV},
        {"content": CSV, "headers": {"Content-Type": "text/csv"}},
        {"content": CSV, "headers": FORM},
        {"content": gzip.compress(CSV), "headers": {"Content-Type": "application/gzip"}},
        {"content": ROWS, "headers": JSON},
        {"content": codecs.BOM_UTF8 + f'{{"data": {ROWS}}}'.encode(), "headers": JSON},
        {"files": {"data": ("a.csv", CSV)}},
        {"files": {"data": (None, ROWS), "sheet": (None, "")}},
        {"data": {"data": ROWS}},
    ],
)
def test_every_way_to_send_a_table_gives_the_same_dataset(client, sending):
    answer = client.post("/v1/datasets?name=née&missing_values=7", **sending).json()
    assert answer["name"] == "née"
    assert [(each["name"], each["mean"]) for each in answer["columns"]] == [("x", 2), ("y", 3)]


def test_a_file_names_its_dataset(client):
    answer = client.post("/v1/datasets", files={"data": ("../Größe 1.csv", CSV)}).json()
    assert answer["name"] == "Größe 1.csv"


def test_a_form_gives_the_same_answer_as_json(client):
    model = {"kind": "ridge", "penalty": [1, 2.5]}
    where = [{"column": "x", "op": ">", "value": 1}]
    body = {"data": TABLE, "target": "y", "model": model, "where": where, "group": False}
    form = {"target": "y", "where": json.dumps(where[0]), "group": "false", "level": ".9"}
    files = {"data": (None, json.dumps(TABLE)), "model": ("model.json", json.dumps(model))}
    response = client.post("/v1/weights", data=form, files=files)
    assert response.status_code == 200
    assert response.json() == client.post("/v1/weights", json={**body, "level": 0.9}).json()


def test_a_file_input_that_was_left_empty_is_absent(client):
    part = b'--b\r\nContent-Disposition: form-data; name="data"; filename=""\r\n\r\n\r\n--b--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    refused(client.post("/v1/datasets", content=part, headers=headers), 422, "missing_data")


@pytest.mark.parametrize(
    ("sending", "status", "code", "words"),
    [
        ({"content": CSV}, 415, "unsupported_media_type", "is missing"),
        ({"content": b'{"a": 1}', "headers": FORM}, 415, "unsupported_media_type", "json"),
        ({"content": b'{"a": 1,}', "headers": JSON}, 400, "invalid_json", "column 9"),
        ({"content": b"", "headers": JSON}, 400, "invalid_json", "not valid JSON"),
        ({"content": b"[" * 100_000, "headers": JSON}, 422, "too_deep", "200 levels"),
        ({"content": b'{"id": "\\ud800"}', "headers": JSON}, 400, "invalid_json", "column"),
        ({"content": b"[]", "headers": JSON}, 422, "invalid_request", "JSON object"),
        ({"content": b'{"level": NaN}', "headers": JSON}, 422, "invalid_request", "`level`"),
        ({"files": {"file": CSV}}, 422, "unknown_field", "A table goes in `data`"),
        ({"files": [("data", CSV), ("data", CSV)]}, 422, "invalid_request", "more than once"),
        ({"files": {"target": (None, b"\xff")}}, 400, "invalid_form", "`target`"),
    ],
)
def test_a_bad_body_is_explained(client, sending, status, code, words):
    assert words in refused(client.post("/v1/weights", **sending), status, code)


@pytest.mark.parametrize(
    ("boundary", "body"),
    [
        ("", b"x"),
        ("; boundary=b", b"not a form"),
        ("; boundary=b", b"--b\r\nX: 1\r\n\r\n1\r\n--b--\r\n"),
        ("; boundary=b", b'--b\r\nContent-Disposition: f; name="data"; filename="a"\r\n\r\n' + CSV),
    ],
)
def test_a_broken_or_cut_off_form_is_refused(client, boundary, body):
    headers = {"Content-Type": f"multipart/form-data{boundary}"}
    refused(client.post("/v1/datasets", content=body, headers=headers), 400, "invalid_form")


PIECES = st.sampled_from(
    ["; ", "=", '"', "'", "*", "*0", "*1*", "%", "name", "filename", "boundary", "utf-8", "b", "\\"]
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(PIECES, max_size=10).map("".join))
def test_odd_header_parameters_are_no_fault_of_the_service(session_client, odd):
    for media, disposition in [(f"; {odd}", "name=a"), ("; boundary=b", odd)]:
        response = session_client.post(
            "/v1/weights",
            content=f"--b\r\nContent-Disposition: form-data; {disposition}\r\n\r\n1\r\n--b--\r\n",
            headers={"Content-Type": f"multipart/form-data{media}"},
        )
        assert response.status_code in (400, 422)


def test_limits_hold_with_or_without_a_length(make_client, tmp_path):
    client = make_client(data_dir=tmp_path, max_file_bytes=1000, max_json_bytes=500)
    for setting, sending in [
        ("FILE", {"content": b"x" * 1001}),
        ("FILE", {"content": iter([b"x" * 600] * 2)}),
        ("FILE", {"files": {"data": b"x" * 1001}}),
        ("JSON", {"json": {"name": "x" * 500}}),
        ("JSON", {"files": {"name": (None, "x" * 501)}}),
    ]:
        detail = refused(client.post("/v1/datasets", **sending), 413, "too_large")
        assert f"CLEARFIT_MAX_{setting}_BYTES" in detail
    assert files_in(tmp_path / "run/0/scratch") == []


@pytest.mark.parametrize(
    "sending",
    [
        {"json": {**LINE, "name": "line"}},
        {"content": json.dumps({**LINE, "name": "line"}), "headers": FORM},
        {"files": {"file": json.dumps(LINE)}, "data": {"name": "line"}},
        {"data": {"target": "y", "weights": '{"x": 2}', "intercept": "1", "name": "line"}},
    ],
)
def test_a_model_is_imported_from_json_or_a_json_file(client, sending):
    model = client.post("/v1/models/import", **sending).json()
    assert model["name"] == "line"
    exported = client.get(f"/v1/models/{model['id']}/export").json()
    assert (exported["weights"], exported["intercept"]) == ({"x": 2}, 1)


def test_a_pickle_is_not_imported(client):
    content = pickle.dumps(LINE)
    for sending in [
        {"content": content},
        {"content": content, "headers": JSON},
        {"content": content, "headers": FORM},
        {"files": {"model": ("model.pkl", content)}},
    ]:
        response = client.post("/v1/models/import", **sending)
        assert "pickle" in refused(response, 415, "unsupported_media_type")


def test_a_body_of_many_batches_is_stored_in_order(start_server):
    content = ("x,y\n" + "".join(f"{row},0.5\n" for row in range(600_000))).encode()
    client = start_server(workers=1).client
    for sending in ({"content": content}, {"files": {"data": content}}):
        path = f"/v1/datasets/{client.post('/v1/datasets', **sending).json()['id']}"
        for offset in range(0, 600_000, 59_999):
            page = client.get(f"{path}/rows?offset={offset}&limit=1").json()
            assert (page["n_rows"], page["items"]) == (600_000, [{"x": offset, "y": 0.5}])


@pytest.mark.parametrize(
    "table", ['{"x": [1, 2], "y": [3, 4], "x": [5, 6]}', '[{"x": 1, "y": 3, "x": 5}]']
)
def test_a_column_named_twice_inline_is_refused_and_not_lost(client, table):
    body = f'{{"data": {table}}}'
    for sent in ({"content": body, "headers": JSON}, {"data": {"data": table}}):
        problem = client.post("/v1/datasets", **sent).json()
        assert (problem["status"], problem["code"]) == (422, "duplicate_key")
        assert 'the key "x" twice' in problem["detail"]
    assert client.get("/v1/datasets").json()["items"] == []
