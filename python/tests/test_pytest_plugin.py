"""Runs pytest on a user's file of tests that are marked `streamproof`."""

import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import recorders
import support

# The ranks of all tests but one are forked after one import of PyTorch, which saves time.
CONFTEST = """
import os, sys, pytest

PYTHON = sys.executable

def pytest_runtest_setup(item):
    sys.executable = PYTHON if item.name == "test_reduce[True]" else os.path.abspath("python")

def pytest_addoption(parser):
    parser.addoption("--size", type=int)

@pytest.fixture
def gradient(request, tmp_path):
    import torch
    return torch.ones(request.config.getoption("size"), device="cuda")
"""
TESTS = """
import pytest, torch, torch.distributed as dist

@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("waits", [False, pytest.param(True, marks=pytest.mark.streamproof(
    ranks=1, recorder="cpu"))])
@pytest.mark.streamproof(ranks=2)
def test_reduce(gradient, waits):
    dist.init_process_group("nccl")
    assert dist.get_world_size() == (1 if waits else 2) and gradient.numel() == 8
    work = dist.all_reduce(gradient, async_op=True)
    if waits:
        work.wait()
    gradient.mul_(2)

class TestOutcomes:
    pytestmark = pytest.mark.streamproof

    def test_assertion(self, gradient):
        assert gradient.sum().item() == 9

    @pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU")
    def test_skip(self):
        pass

@pytest.mark.streamproof(rank=2)
def test_typo():
    pass

def test_unmarked():
    assert not torch.cuda.is_available()
"""


KNOWN = """
import os, pytest

@pytest.mark.streamproof(baseline="known.json", strict="STRICT" in os.environ)
def test_known():
    import torch
    gradient, side = torch.ones(8, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(side):
        gradient.mul_(2)
    torch.cuda.current_stream().wait_stream(side)
    torch.cuda.current_stream().wait_stream(side)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory, forking):
    folder = tmp_path_factory.mktemp("project")
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "test_user.py").write_text(TESTS)
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --strict-markers\n")
    forked = shlex.join(map(str, forking("virtual-gpu").python))
    (folder / "python").write_text(f'#!/bin/sh\nshift 2\nexec {forked} ./main.py "$@"\n')
    (folder / "python").chmod(0o755)
    (folder / "main.py").write_text("import pytest\nraise SystemExit(int(pytest.main()))\n")
    return folder


def run_pytest(project, *words, **more):
    variables = recorders.environment("virtual-gpu") | {"STREAMPROOF": support.PROGRAM, **more}
    variables["PYTHONPATH"] += f":{support.ROOT / 'python'}"
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "streamproof.pytest_plugin", *words],
        cwd=project,
        env=variables,
        capture_output=True,
        text=True,
        timeout=support.TIMEOUT,
    )


@pytest.fixture(scope="module")
def cases(project):
    options = ["--size=8", "--junitxml=junit.xml", "--basetemp=temp"]
    outcome = run_pytest(project, *options, "test_user.py")
    assert "3 failed, 2 passed, 1 skipped" in outcome.stdout, outcome.stdout + outcome.stderr
    return {
        case.get("name"): [(child.tag, child.text) for child in case]
        for case in ElementTree.parse(project / "junit.xml").iter("testcase")
    }


def test_a_race_fails_with_the_report_of_check(cases, project):
    (recording,) = project.glob(".pytest_cache/d/streamproof/test_reduce-False-*")
    ((tag, text),) = cases["test_reduce[False]"]
    assert (tag, text.strip()) == ("failure", support.run("check", recording).stdout.strip())
    assert "test_user.py:14  (rank 0 and 1 more" in text
    assert "pluggy" not in text and "_pytest" not in text


def test_a_safe_test_passes_on_the_recorder_that_it_names(cases, project):
    assert cases["test_reduce[True]"] == cases["test_unmarked"] == []
    headers = {
        file.parent.name.split("-")[1]: file.read_text().partition("\n")[0]
        for file in project.glob(".pytest_cache/d/streamproof/test_reduce-*/rank-0.jsonl")
    }
    assert "virtual-gpu" in headers["False"] and "virtual-gpu" not in headers["True"]


def test_a_ranks_own_outcome_is_the_tests(cases):
    ((tag, text),) = cases["test_assertion"]
    assert tag == "failure" and "on rank 0:" in text and "assert 8.0 == 9" in text
    ((tag, text),) = cases["test_skip"]
    assert tag == "skipped" and text.endswith("has a GPU")


def test_a_mistake_in_the_marker_is_named(cases):
    assert "takes only ranks=" in cases["test_typo"][0][1]


def test_a_baseline_is_written_from_the_recording_that_stays(project):
    (project / "test_known.py").write_text(KNOWN)
    outcome = run_pytest(project, "test_known.py")
    assert "1 failed" in outcome.stdout and "known.json: error" in outcome.stdout
    (recording,) = project.glob(".pytest_cache/d/streamproof/test_known-*")
    support.run("check", recording, "--write-baseline", project / "known.json")
    assert "1 passed" in run_pytest(project, "test_known.py").stdout
    assert "[redundant-sync]" in run_pytest(project, "test_known.py", STRICT="1").stdout
