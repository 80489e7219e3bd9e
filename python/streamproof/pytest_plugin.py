"""`@pytest.mark.streamproof(ranks=2)` records a test on that many ranks, and checks the recording.

Each rank is a pytest of its own, so fixtures and parameters are made there. See pytest_rank.py.
"""

import functools
import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

import streamproof
from streamproof import native
from streamproof.imports import Action, ImportWatch
from streamproof.program import run_program
from streamproof.pytest_rank import OUTCOMES, TEST, Rank, outcomes_in


@dataclass(kw_only=True)
class _Marker:
    ranks: int = 1
    recorder: str | None = None
    once: bool = False
    strict: bool = False
    baseline: str | None = None


class RecordedTest(pytest.Item):
    """Stands for a marked test in the pytest that the user has started."""

    def __init__(self, *, test: pytest.Item, **node: Any) -> None:
        super().__init__(**node)
        self._test = test
        self.own_markers = test.own_markers
        self.keywords.update(test.keywords)

    def iter_markers_with_node(self, name: str | None = None) -> Iterator[Any]:
        """The ranks judge a `skipif`, since only they have a GPU."""
        return (pair for pair in super().iter_markers_with_node(name) if pair[1].name != "skipif")

    def reportinfo(self) -> tuple[os.PathLike[str] | str, int | None, str]:
        return self._test.reportinfo()

    def runtest(self) -> None:
        marker = self._marker()
        with tempfile.TemporaryDirectory(prefix="streamproof-") as scratch:
            recording = self._recording_folder(Path(scratch))
            try:
                self._record(marker, recording, Path(scratch))
                report = streamproof.check(
                    recording,
                    strict=marker.strict,
                    baseline=marker.baseline and self.config.rootpath / marker.baseline,
                    cwd=self.config.invocation_params.dir,
                )
            except streamproof.Error as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
        if not report:
            pytest.fail(report.text, pytrace=False)
        self.add_report_section("call", "streamproof", report.text)

    def _marker(self) -> _Marker:
        """That of a function or parameter adds to that of its class or module."""
        everything = (mark for node in self.listchain() for mark in node.own_markers)
        marks = [mark for mark in everything if mark.name == "streamproof"]
        keywords = {name: value for mark in marks for name, value in mark.kwargs.items()}
        known = [each.name for each in fields(_Marker)]
        if any(mark.args for mark in marks) or keywords.keys() - known:
            pytest.fail(f"the streamproof marker takes only {'=, '.join(known)}=", pytrace=False)
        return _Marker(**keywords)

    def _recording_folder(self, scratch: Path) -> Path:
        """In pytest's cache it outlives the test, for `streamproof fix` and for baselines."""
        cache = getattr(self.config, "cache", None)
        digest = hashlib.sha256(os.fsencode(self.nodeid)).hexdigest()[:8]
        name = re.sub(r"\W+", "-", self.name, flags=re.ASCII)[:80].strip("-")
        return (cache.mkdir("streamproof") if cache else scratch).absolute() / f"{name}-{digest}"

    def _record(self, marker: _Marker, recording: Path, scratch: Path) -> None:
        started = self.config.invocation_params
        recorder = marker.recorder or self.config.getoption("streamproof_recorder")
        flags = ["-o", str(recording), f"--ranks={marker.ranks}", f"--recorder={recorder}"]
        flags += ["--once"] * marker.once
        rank = [sys.executable, "-m", "pytest", "-o", f"cache_dir={scratch / 'cache'}"]
        if self.config.pluginmanager.has_plugin("_cov"):
            rank.append("--no-cov")
        environment = os.environ | {TEST: f"{self.path}\n{self.nodeid}", OUTCOMES: str(scratch)}
        words = ["record", *flags, "--", *rank, *map(str, started.args)]
        done = run_program(words, started.dir, environment)

        failures, skips = outcomes_in(scratch, "failed"), outcomes_in(scratch, "skipped")
        if failures:
            pytest.fail(_by_ranks(failures), pytrace=False)
        if skips and len(skips) == marker.ranks:
            raise pytest.skip.Exception(skips[0], _use_item_location=True)
        if done.returncode != 0:
            pytest.fail(done.stdout + done.stderr, pytrace=False)


def _by_ranks(failures: dict[int, str]) -> str:
    ranks: dict[str, list[str]] = {}
    for rank, text in sorted(failures.items()):
        ranks.setdefault(text, []).append(str(rank))
    return "\n\n".join(f"on rank {', '.join(same)}:\n{text}" for text, same in ranks.items())


def _import_torch(watch: ImportWatch, torch: ModuleType, run: Action) -> None:
    """Collecting imports PyTorch, whose CUDA wheel does not load without NVIDIA's libraries."""
    watch.stop()
    package = Path(torch.__path__[0])
    cuda_part = package / "lib/libtorch_cuda.so"
    if cuda_part.exists() and importlib.util.find_spec("nvidia") is None:
        # It is tried in another process, so that a PyTorch that works is left as it is.
        load = [sys.executable, "-ISc", f"import ctypes; ctypes.CDLL({str(cuda_part)!r})"]
        cuda = native.build_of(package)[1]
        if cuda and subprocess.run(load, capture_output=True).returncode != 0:
            native.stand_in_for_nvidia(package, cuda, gpus=0)
    run(torch)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("streamproof").addoption(
        "--streamproof-recorder",
        choices=("auto", "virtual-gpu", "cpu"),
        default="auto",
        help="the recorder of the tests that are marked `streamproof` and name none",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if "STREAMPROOF_COORDINATOR" not in os.environ:
        watch = ImportWatch()
        watch.around("torch", functools.partial(_import_torch, watch))
        early_config.add_cleanup(watch.stop)


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    if TEST in os.environ:
        config.pluginmanager.register(Rank(config))
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "streamproof(ranks=1, recorder=None, once=False, strict=False, baseline=None): "
        "record the test on "
        "this many ranks with no GPU, and fail unless its schedule is safe",
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if "STREAMPROOF_COORDINATOR" in os.environ:  # this process is being recorded itself
        return
    for index, test in enumerate(items):
        if test.parent is not None and test.get_closest_marker("streamproof"):
            items[index] = RecordedTest.from_parent(
                test.parent, name=test.name, nodeid=test.nodeid, test=test
            )
