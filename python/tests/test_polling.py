"""A job that asks `query()` is recorded under both answers, and gets one verdict."""

import shutil
import subprocess

import pytest

import recorders
import support

START = """import os, torch
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(8, device="cuda")
done = main.record_event()
open("runs", "a").write("x")
"""
RACE = "\n    with side: x.zero_()\n    total = x.sum()\n"
IF_TRUE = f"{START}if done.query():{RACE}"


@pytest.fixture
def record(forking, tmp_path):
    def run(text, *flags):
        (tmp_path / "train.py").write_text(text)
        outcome = recorders.record(
            "cpu", tmp_path, *flags, "--", *forking("cpu").python, "train.py"
        )
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stderr, support.check(tmp_path / "run")

    return run


def test_the_second_run_is_announced_and_can_be_declined(record, tmp_path):
    said, report = record(IF_TRUE)
    assert "runs again" in said
    assert report.kinds == {"read-after-write"}
    assert (tmp_path / "runs").read_text() == "xx"
    assert support.run("explore", tmp_path / "run").returncode == 1
    assert "wait_stream" in support.run("fix", tmp_path / "run").stdout

    said, report = record(IF_TRUE, "--once")
    assert (tmp_path / "runs").read_text() == "xxx"
    assert not (tmp_path / "run/query-true").exists()
    assert report.verdict == "safe"
    assert "because of `--once`" in report.caveats


def test_a_fault_of_both_runs_is_one_finding_and_those_of_one_are_added(record):
    _, report = record(
        f"{START}ready = done.query(); side.wait_stream(main)\nif True:{RACE}"
        "main.wait_stream(side); y = x + 1\n"
        "with side: a = y.sum() if ready else None\n"
        "with side: b = None if ready else y.max()\n"
    )
    assert [finding["kind"] for finding in report.errors] == ["read-after-write"] * 3


def test_a_wait_that_one_answer_needs_is_not_redundant(record):
    _, report = record(f"{START}done.query()\nside.wait_stream(main)\nwith side: x.sum()")
    assert (report.verdict, report.findings) == ("safe", [])


def test_a_second_run_that_fails_or_is_lost_forbids_safe(record, tmp_path):
    said, report = record(f"{START}done.query(); os.mkdir('checkpoints')")
    assert "the second run failed" in said
    assert report.verdict == "incomplete"
    assert "in `query-true`, the recording of rank 0 is cut off" in report.caveats
    shutil.rmtree(tmp_path / "run/query-true")
    assert support.check(tmp_path / "run").verdict == "incomplete"


@pytest.mark.parametrize("recorder", ["virtual-gpu", "cpu"])
def test_true_is_not_said_of_work_that_cannot_have_ended(run_script, recorder):
    script = """
        dist.init_process_group("nccl"); rank = dist.get_rank(); torch.cuda.set_device(rank)
        x, store = torch.ones(4, device="cuda"), dist.distributed_c10d._get_default_store()
        dist.all_reduce(x)
        if rank == 1: store.wait(["asked"])
        handle = dist.all_reduce(x, async_op=True)
        if rank == 0:
            assert not handle.is_completed()
            store.set("asked", "1")
        handle.wait()
    """
    report = run_script(script, ranks=2, recorder=recorder)
    assert report.verdict == "safe", report


def test_gate_fails_a_change_that_races_only_under_true(forking, tmp_path):
    (tmp_path / "train.py").write_text(f"{START}if done.query(): x.sum()\n")
    (tmp_path / ".gitignore").write_text("runs\n")
    for words in ("init -q", "add .", "-c user.name=a -c user.email=a@b commit -qm base"):
        subprocess.run(["git", *words.split()], cwd=tmp_path, check=True)
    (tmp_path / "train.py").write_text(IF_TRUE)
    command = ("--", *forking("cpu").python, "train.py")
    outcome = support.run("gate", "--base", "HEAD", *command, cwd=tmp_path)
    assert outcome.returncode == 1, outcome.stderr
    assert "read-after-write" in outcome.stdout
