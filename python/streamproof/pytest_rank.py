"""The pytest in one rank of a recorded test. It has the user's options, and runs only that."""

import importlib
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from streamproof import current

TEST = "STREAMPROOF_TEST"  # its file and its id, on a line each
OUTCOMES = "STREAMPROOF_OUTCOMES"  # a folder, in which a rank says why it failed or skipped

# The first pytest has chosen the test, judges an `xfail`, and owns the terminal and the reports.
_OPTIONS: dict[str, object] = {
    **dict.fromkeys(("lf", "stepwise", "usepdb", "trace", "cacheclear", "looponfail"), False),
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "pastebin", "numprocesses"), None),
    "dist": "no",
    "tx": [],
    "log_file": os.devnull,
    "runxfail": True,
}


def outcomes_in(folder: Path, outcome: str) -> dict[int, str]:
    return {int(file.stem): file.read_text("utf-8") for file in folder.glob(f"*.{outcome}")}


class Rank:
    def __init__(self, config: pytest.Config) -> None:
        path, _, self._test = os.environ.pop(TEST).partition("\n")
        self._folder = Path(os.environ.pop(OUTCOMES))
        self._rank = os.environ["RANK"]
        vars(config.option).update(_OPTIONS, basetemp=str(self._folder / f"tmp-{self._rank}"))
        config.args = [path]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        chosen = [item for item in items if item.nodeid == self._test][:1]
        yield
        items[:] = chosen
        if not chosen:
            self._tell("failed", "this process collects no test of that name")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        importlib.import_module("torch")  # which starts the recording
        current.session().sites.hide("_pytest", "pluggy", "unittest", "__main__")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._tell("failed", report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._tell("failed", "\n".join([report.longreprtext, *map("\n".join, report.sections)]))
        elif report.skipped and isinstance(report.longrepr, tuple):
            self._tell("skipped", report.longrepr[2].removeprefix("Skipped: "))

    def _tell(self, outcome: str, text: str) -> None:
        file = self._folder / f"{self._rank}.{outcome}"
        if not file.exists():  # the first failure is the cause
            file.write_text(text, "utf-8", "backslashreplace")
