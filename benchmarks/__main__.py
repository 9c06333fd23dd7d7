"""Clearfit over HTTP against its peers in process: python -m benchmarks [part of a case's name]"""

import sys
import tempfile
from importlib import import_module

from benchmarks.harness import HEADER, Service, wait_until_idle
from tests.processes import Server

MODULES = ("linear", "gaussian_processes", "serving")
"""Each has `CASES`: functions from a `Service` to a `Line`."""


def main(wanted: list[str]) -> None:
    print(HEADER)
    for module in MODULES:
        for case in import_module(f"benchmarks.{module}").CASES:
            if wanted and not any(part in f"{module}.{case.__name__}" for part in wanted):
                continue
            with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
                wait_until_idle(server)
                print(case(Service(server.url)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
