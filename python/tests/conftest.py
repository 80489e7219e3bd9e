import contextlib
import functools
import itertools
import textwrap

import pytest

import recorders
import streamproof
import support


@pytest.fixture
def recorded(tmp_path):
    """Records a function on each rank, and gives the folder."""
    numbers = itertools.count()

    def record(body, ranks=1, **options):
        folder = tmp_path / f"run{next(numbers)}"
        for rank in range(ranks):
            with streamproof.record(folder, rank=rank, ranks=ranks, **options):
                body()
        return folder

    return record


@pytest.fixture
def judge(recorded):
    return lambda body, **options: support.check(recorded(body, **options))


@pytest.fixture(scope="session")
def forking():
    """Gives, for a recorder's name, a function that records a script through `record`."""
    with contextlib.ExitStack() as servers:
        yield functools.cache(lambda recorder: servers.enter_context(recorders.forking(recorder)))


@pytest.fixture
def run_script(forking, tmp_path):
    """Records the text of a script, after the usual imports, and gives the report."""

    def run(text, ranks=1, recorder="virtual-gpu", packages=()):
        start = "import sys, torch, torch.distributed as dist\n"
        (tmp_path / "train.py").write_text(start + textwrap.dedent(text).lstrip("\n"))
        outcome = forking(recorder)(tmp_path, ranks, tmp_path / "train.py", packages=packages)
        assert outcome.returncode == 0, outcome.stderr
        return support.check(tmp_path / "run")

    return run
