"""A pytest plugin that runs another project's tests under `accelerate`, and saves the outcome."""

import json
import os
from pathlib import Path

import fastops

FAILED = set()
CALLS = fastops.accelerate() if os.environ["ACCELERATES"] else None


def pytest_collection_modifyitems(items):
    if only := json.loads(Path("only.json").read_text()):
        items[:] = [item for item in items if item.nodeid in only]


def pytest_runtest_logreport(report):
    if report.failed:
        FAILED.add(report.nodeid)


def pytest_sessionfinish(session):
    taken = CALLS.taken if CALLS else {}
    outcome = {"ran": session.testscollected, "failed": sorted(FAILED), "taken": taken}
    Path("outcome.json").write_text(json.dumps(outcome))
    print(f"\n{CALLS}")
