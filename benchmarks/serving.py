"""One-row predictions against MLServer, and uploads against pandas."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Line, Service, in_turns
from benchmarks.tables import write_csv
from tests.processes import free_ports, until
from tests.simulated import frame, linear

PEERS = Path(__file__).parents[1] / ".venv-peers"
"""MLServer pins old versions of our own dependencies, so it has an environment to itself."""
_CALLS = 500
_FIT = """
import joblib, numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
x, y = np.load("x.npy"), np.load("y.npy")
scaler, ridge = make_pipeline(StandardScaler(), Ridge(100)).fit(x, y)
ridge.coef_ /= scaler.scale_  # the peer is spared its scaler
ridge.intercept_ -= ridge.coef_ @ scaler.mean_
joblib.dump(ridge, "model.joblib")
"""


def _mlserver_programs() -> Path:
    programs = PEERS / "mlserver/bin"
    if not (programs / "mlserver").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, programs.parent], check=True)
        packages = ["mlserver==1.7.1", "mlserver-sklearn==1.7.1"]
        subprocess.run([*uv, "pip", "install", "-p", programs / "python", *packages], check=True)
    return programs


@contextmanager
def _mlserver(x, y):
    """Its address. It runs as one process, with its access log and metrics off."""
    programs = _mlserver_programs()
    http, grpc = free_ports(2)
    settings = {"host": "127.0.0.1", "http_port": http, "grpc_port": grpc, "debug": False}
    settings |= {"parallel_workers": 0, "metrics_endpoint": None, "gzip_enabled": False}
    model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel"}

    def ready():
        assert process.poll() is None, "MLServer did not start"
        connection = HTTPConnection("127.0.0.1", http)
        with suppress(ConnectionError):
            connection.request("GET", "/v2/models/m/ready")
            return connection.getresponse().status == 200
        return False

    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/x.npy", x)
        np.save(f"{folder}/y.npy", y)
        Path(folder, "settings.json").write_text(json.dumps(settings))
        Path(folder, "model-settings.json").write_text(json.dumps(model))
        subprocess.run([programs / "python", "-c", _FIT], cwd=folder, check=True)
        process = subprocess.Popen(
            [programs / "mlserver", "start", "."],
            cwd=folder,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            until(ready)
            yield f"127.0.0.1:{http}"
        finally:
            process.kill()
            process.wait()


def _call_each(address, path, bodies):
    connection, answers = HTTPConnection(address), []
    for body in bodies:
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        answers.append(connection.getresponse().read())
    connection.close()
    return answers


def one_row_predictions(service: Service) -> Line:
    x, y = linear(np.random.default_rng(0), 600 + _CALLS, 68)
    recipe = {"data": service.upload(frame(x[:600], y[:600])), "target": "y"}
    model_id = service.post("models", **recipe, model={"kind": "ridge", "penalty": 100})["id"]
    bodies = [
        json.dumps({"model_id": model_id, "new_data": [row]}).encode()
        for row in frame(x[600:]).to_dict("records")
    ]
    ask = partial(_call_each, service.address, "/v1/predictions", bodies)
    tensor = {"name": "x", "shape": [1, 68], "datatype": "FP64"}
    bodies = [
        json.dumps({"inputs": [{**tensor, "data": row}]}).encode() for row in x[600:].tolist()
    ]
    with _mlserver(x[:600], y[:600]) as address:
        ours, theirs = in_turns(ask, partial(_call_each, address, "/v2/models/m/infer", bodies))
    entries = [json.loads(each)["predictions"][0] for each in ours.answer]
    means = [json.loads(each)["outputs"][0]["data"][0] for each in theirs.answer]
    assert all(entry["lower"] < entry["mean"] < entry["upper"] for entry in entries)
    gap = np.abs(np.subtract([entry["mean"] for entry in entries], means)).max()
    assert gap < 1e-9
    return Line(
        "One-row prediction with its interval, 68 features",
        "MLServer over HTTP, means only",
        2,
        ours.seconds / _CALLS,
        theirs.seconds / _CALLS,
        f"within {gap:.0e}",
    )


def _upload(service, n_rows, n_columns):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write_csv(path, n_rows, n_columns)
        content = path.read_bytes()
        send = partial(service.send, "POST", "datasets", content, content_type="text/csv")
        ours, theirs = in_turns(lambda: json.loads(send()), partial(pd.read_csv, path), seconds=1.5)
    means = [column["mean"] for column in ours.answer["columns"][1:]]
    gap = np.abs(theirs.answer.iloc[:, 1:].to_numpy().mean(0) - means).max()
    assert ours.answer["n_rows"] == n_rows
    assert gap < 1e-9
    work = f"Upload of a {len(content) / 1e6:.0f} MB CSV, {n_rows:,} x {n_columns:,}, until stored"
    return Line(work, "`pandas.read_csv`", 1, ours.seconds, theirs.seconds, f"within {gap:.0e}")


def upload_tall(service: Service) -> Line:
    return _upload(service, 52_500, 200)


def upload_wide(service: Service) -> Line:
    return _upload(service, 525, 20_000)


CASES = (one_row_predictions, upload_tall, upload_wide)
