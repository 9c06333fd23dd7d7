"""Small calls beside heavy work, and two workers to one: python -m benchmarks.responsiveness"""

import json
import tempfile
import time
from contextlib import contextmanager
from http.client import HTTPConnection

import numpy as np
import psutil

from benchmarks.harness import Service
from tests.calls import ended, submit
from tests.processes import Server, until
from tests.simulated import frame, linear

_SECONDS = 20
_JOBS = 8


@contextmanager
def _served(workers):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(data_dir=folder, workers=workers) as server,
    ):
        yield server.client, Service(server.url)


def _gp(service, n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, 8))
    y = np.sin(x[:, :4]).sum(1) + x[:, 0] * x[:, 1] + 0.2 * rng.normal(size=n_rows)
    model = {"kind": "gaussian_process", "kernel": {"type": "rbf", "ard": True}}
    return {"data": service.upload(frame(x, y)), "target": "y", "model": model}


def latency():
    with _served(2) as (client, service):
        x, y = linear(np.random.default_rng(0), 600, 68)
        recipe = {"data": service.upload(frame(x, y)), "target": "y", "model": "bayesian_linear"}
        model_id = service.post("models", **recipe)["id"]
        body = json.dumps({"model_id": model_id, "new_data": frame(x[:1]).to_dict("records")})
        heavy = _gp(service, 3000)
        jobs = [submit(client, "models", **heavy) for _ in range(60)]
        until(lambda: client.get(jobs[1]).json()["progress"]["stage"] not in ("queued", "starting"))
        calls = {
            "prediction": ("POST", "/v1/predictions", body),
            "/health": ("GET", "/health", None),
        }
        times = {name: [] for name in calls}
        connection, deadline = HTTPConnection(service.address), time.monotonic() + _SECONDS
        psutil.cpu_percent()
        while time.monotonic() < deadline:
            for name, call in calls.items():
                start = time.perf_counter()
                connection.request(*call, {"Content-Type": "application/json"})
                response = connection.getresponse()
                response.read()
                times[name].append(time.perf_counter() - start)
                assert response.status == 200
                time.sleep(0.005)
        print(
            f"With two workers fitting Gaussian processes (CPU {psutil.cpu_percent():.0f}% busy):"
        )
        assert client.get(jobs[-1]).json()["state"] == "queued"
    for name, seconds in times.items():
        median, p99, most = 1e3 * np.percentile(seconds, [50, 99, 100])
        print(
            f"  {name}: median {median:.1f} ms, 99th percentile {p99:.1f} ms, "
            f"slowest {most:.0f} ms of {len(seconds)}"
        )


def _jobs_a_minute(workers, path, request):
    with _served(workers) as (client, service):
        body = request(service)
        for count in (2, _JOBS):  # the first round warms the workers up
            start = time.perf_counter()
            for job in [submit(client, path, **body, seed=seed) for seed in range(count)]:
                while client.get(job).json()["state"] in ("queued", "running"):
                    time.sleep(0.1)
                assert ended(client, job)["state"] == "succeeded"
        return 60 * _JOBS / (time.perf_counter() - start)


def _lasso(service):
    x, y = linear(np.random.default_rng(0), 638, 68, shared=0.7)
    return {"data": service.upload(frame(x, y)), "target": "y", "model": "lasso", "repeats": 100}


def throughput():
    for name, path, request in [
        ("ARD Gaussian process fits, 1,000 x 8", "models", lambda service: _gp(service, 1000)),
        ("Lasso stability, 100 pairs of halves, 638 x 68", "stability", _lasso),
    ]:
        one, two = (_jobs_a_minute(workers, path, request) for workers in (1, 2))
        print(
            f"{name}: {one:.0f} a minute with one worker, {two:.0f} with two ({two / one:.2f}x)",
            flush=True,
        )


if __name__ == "__main__":
    latency()
    throughput()
