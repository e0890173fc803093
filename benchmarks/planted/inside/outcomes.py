"""A pytest plugin that writes a line for each test: its id, whether it passed, and its error."""

import json
import os


def pytest_runtest_logreport(report):
    if report.when == "call" or report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        error = (crash.message if crash else report.longreprtext).strip().split("\n")[0]
        with open(os.environ["OUTCOMES"], "a") as file:
            print(json.dumps([report.nodeid, report.outcome, error]), file=file)
