"""Default requests over HTTP: python -m benchmarks.survey [kinds] [routes] [sizes]"""

import json
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import psutil

from benchmarks.harness import Service, duration, timed, wait_until_idle
from tests.calls import ASYNC, ended
from tests.processes import Server
from tests.simulated import columns, frame, linear
from tests.studies import REGRESSORS

ANALYSES = ["models", "patterns", "validations", "importances", "stability", "reports"]
MORE = ["predictions", "contributions", "effects"]


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def head(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def quick(work):
    return duration(timed(work, 0.5).seconds)


@contextmanager
def serving(data_dir=None):
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=data_dir or folder) as server:
        wait_until_idle(server)
        yield server, Service(server.url)


def kinds():
    x, y = linear(np.random.default_rng(0), 600, 50, shared=0.5)
    with serving() as (_, service):
        data = service.upload(
            frame(x, y, two=y > 0, three=np.array(list("abc"))[np.digitize(y, [-0.6, 0.6])])
        )
        head("Kind", *ANALYSES, *MORE)
        cases = [(kind, "y", "") for kind in REGRESSORS]
        cases += [
            (k, t, f", {t} classes") for k in ("logistic", "linear_svm") for t in ("two", "three")
        ]
        for kind, target, note in cases:
            recipe = {"data": data, "target": target, "features": "x*", "model": kind}
            stored = {
                "model_id": service.post("models", **recipe)["id"],
                "new_data": service.upload(frame(x[:100])),
            }
            requests = [(path, recipe) for path in ANALYSES] + [(path, stored) for path in MORE]
            row(
                f"`{kind}`{note}",
                *(quick(partial(service.post, path, **body)) for path, body in requests),
            )


def routes():
    def as_job(client, path, body):
        job = client.post(path, json=body, headers=ASYNC).headers["location"]
        ended(client, job)
        return client.get(f"{job}/result").raise_for_status()

    def send(client, path, **options):
        return client.post(path, **options).raise_for_status()

    formats = ["csv", "vega-lite", "svg", "png"]
    with serving() as (server, service):
        head("Request", "By ID", "Inline JSON", "CSV upload", "As a job", *formats, "html")
        for name, shape in [
            ("patterns", (600, 50)),
            ("reports", (600, 50)),
            ("patterns", (20_000, 50)),
        ]:
            table = frame(*linear(np.random.default_rng(1), *shape, shared=0.5)).round(5)
            body, path = {"data": service.upload(table), "target": "y"}, f"/v1/{name}"
            post = partial(send, server.client)
            inline = json.dumps(body | {"data": columns(table)})
            calls = [
                partial(post, path, json=body),
                partial(post, path, content=inline, headers={"content-type": "application/json"}),
                partial(
                    post,
                    path,
                    data={"target": "y"},
                    files={"data": table.to_csv(index=False).encode()},
                ),
                partial(as_job, server.client, path, body),
                *(
                    partial(post, f"{path}?format={f}", json=body)
                    for f in formats + ["html"] * (name == "reports")
                ),
            ]
            row(
                "`{}`, {:,} x {}".format(name, *shape),
                *map(quick, calls),
                *[""] * (name != "reports"),
            )


def watched(server, work):
    """The time, and the most memory that one of the service's processes held."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.05):
            with suppress(psutil.Error):
                peak.extend(
                    each.memory_info().rss
                    for each in [psutil.Process(server.process.pid), *server.children()]
                )

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    try:
        work()
    finally:
        done.set()
    return f"{duration(time.perf_counter() - start)}, {max(peak) / 1e9:.2f} GB"


def sizes():
    paths = ["weights", "patterns", "validations", "importances", "stability"]
    head("Table", *paths)
    for shape in [(200_000, 100), (1000, 80_000)]:
        with tempfile.TemporaryDirectory() as folder:
            with serving(folder) as (_, service):  # what the upload took is not counted
                data = service.upload(frame(*linear(np.random.default_rng(2), *shape, shared=0.3)))
            with serving(folder) as (server, service):
                ask = partial(service.post, data=data, target="y")
                cells = [watched(server, partial(ask, path)) for path in paths]
        row("{:,} x {:,} ({:.2f} GB)".format(*shape, 8e-9 * np.prod(shape)), *cells)


if __name__ == "__main__":
    for part in (kinds, routes, sizes):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
