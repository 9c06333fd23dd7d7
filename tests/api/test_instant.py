"""Tiny predictions run on the event loop, and answer just as they would in a thread."""

import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest

from service.api import dispatch
from tests.simulated import linear, table

X, Y = linear(np.random.default_rng(0), 60, 3)
KEYS = {"api_keys": "a:secret-of-lab-a-0123,b:secret-of-lab-b-0123"}


@pytest.fixture
def served(make_client, monkeypatch):
    """A client, a request to a stored model, and where each later call ended."""
    client, perform, places = make_client(**KEYS), dispatch.perform, []
    client.headers["Authorization"] = "Bearer secret-of-lab-a-0123"
    model = client.post("/v1/models", json={"data": table(X, Y), "target": "y"}).json()
    body = {"model_id": model["id"], "new_data": table(X[:1] + 1)}

    def watched(*arguments):
        outcome = perform(*arguments)
        pooled = threading.current_thread().name.startswith("ThreadPoolExecutor")
        places.append("thread" if pooled else "loop")
        return outcome

    monkeypatch.setattr(dispatch, "perform", watched)
    return client, body, places


def test_an_open_model_answers_on_the_loop_as_it_did_in_a_thread(served):
    client, body, places = served
    first, second = (client.post("/v1/predictions", json=body) for _ in range(2))
    assert (first.status_code, first.content) == (200, second.content)
    assert places == ["thread", "loop"]


@pytest.mark.parametrize("rows", [table(X[:1] + 1, Y[:1]), table(np.tile(X, (3, 1)).round(1))])
def test_scoring_and_many_rows_keep_off_the_loop(served, rows):
    client, body, places = served
    for _ in range(2):
        assert client.post("/v1/predictions", json=body | {"new_data": rows}).status_code == 200
    assert places == ["thread", "thread"]


def test_an_open_model_is_not_another_keys_and_goes_when_another_process_deletes_it(served):
    client, body, _ = served
    assert client.post("/v1/predictions", json=body).status_code == 200
    other = {"Authorization": "Bearer secret-of-lab-b-0123"}
    assert client.post("/v1/predictions", json=body, headers=other).status_code == 404
    path = client.app.state.runtime.store.engine.url.database
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM models")
    assert client.post("/v1/predictions", json=body).json()["code"] == "model_not_found"
