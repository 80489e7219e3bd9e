"""No run of `record` loses a recording, spoils another run's, or leaves a rank behind."""

import os
import pty
import signal
import subprocess
import sys

import pytest

import jobs
import support

WORKS_AND_WAITS = """
import os, sys, time, torch
torch.ones(int(sys.argv[1]), device="cuda")
open(f"ready-{sys.argv[1]}", "w").close()
while not os.path.exists("go"):
    time.sleep(0.01)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "train.py").write_text(WORKS_AND_WAITS)
    return jobs.lay_out_inputs(tmp_path)


def start(folder, size, **options):
    command = [support.PROGRAM, "record", "-o", "recording", "--", sys.executable, "train.py", size]
    process = subprocess.Popen(command, cwd=folder, start_new_session=True, **options)
    jobs.await_condition((folder / f"ready-{size}").exists)
    return process


def test_two_runs_into_one_folder_leave_one_whole_recording(folder):
    before = jobs.contents(folder / "recording")
    runs = [start(folder, size) for size in ("8", "16")]
    assert jobs.contents(folder / "recording").items() >= before.items()
    (folder / "go").touch()
    assert [run.wait(timeout=120) for run in runs] == [0, 0]
    assert set(jobs.contents(folder / "recording")) == {"rank-0.jsonl", "train.py"}
    assert support.check(folder / "recording").verdict == "safe"


@pytest.mark.parametrize("words", [["missing.py"], ["-c", "import torch, no_such_package"]])
def test_a_run_that_fails_to_start_leaves_the_last_recording(words, folder):
    before = jobs.contents(folder / "recording")
    outcome = jobs.run(["record", "-o", "recording", "--", sys.executable, *words], folder)
    assert (outcome.returncode, b"the last recording stays" in outcome.stderr) == (2, True)
    assert jobs.contents(folder / "recording") == before


@pytest.mark.parametrize("with_its_supervisor", [False, True])
def test_a_killed_record_leaves_no_rank(with_its_supervisor, folder):
    before = jobs.contents(folder / "recording")
    run = start(folder, "8")
    own = [
        process
        for process in jobs.processes_of_session(run.pid)
        if os.path.samefile(f"/proc/{process}/exe", support.PROGRAM)
    ]
    for process in sorted(own, key=run.pid.__eq__) if with_its_supervisor else [run.pid]:
        os.kill(process, signal.SIGKILL)
    run.wait()
    jobs.await_condition(lambda: not jobs.processes_of_session(run.pid))
    assert jobs.run(["record", "-o", "recording", "--", "false"], folder).returncode == 2
    assert jobs.contents(folder / "recording") == before


def test_a_script_that_outgrows_the_memory_limit_is_stopped(folder):
    script = "import time\nkept = [b'x' * 10**7 for _ in range(30)]\ntime.sleep(600)"
    words = ["record", "-o", "run", "--max-memory-bytes", "1e8", "--", sys.executable, "-c", script]
    outcome = jobs.run(words, folder)
    assert (outcome.returncode, b"more than 100000000 bytes" in outcome.stderr) == (2, True)


def test_a_shell_cannot_hide_that_the_script_failed(folder):
    script = "import torch; torch.ones(1, device='cuda'); raise KeyError"
    words = [
        "record",
        "-o",
        "run",
        "--",
        "sh",
        "-c",
        '"$@"; true',
        "sh",
        sys.executable,
        "-c",
        script,
    ]
    assert jobs.run(words, folder).returncode == 2
    assert support.check(folder / "run").verdict == "incomplete"


def test_a_terminal_is_shown_progress(folder):
    terminal, device = pty.openpty()
    run = start(folder, "8", stderr=device)
    shown = b""
    while b"recording 1 rank" not in shown:
        shown += os.read(terminal, 4096)
    (folder / "go").touch()
    assert run.wait(timeout=120) == 0
    os.close(terminal)
    os.close(device)
