"""A full disk, an unwritable folder, a closed pipe: a message, exit 2, nothing half written."""

import errno
import os
import resource
import subprocess
import sys
import warnings

import pytest

import jobs
import streamproof
import support

# Root may write anywhere until it gives up this capability.
AS_A_USER = (
    ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
    if os.geteuid() == 0
    else ()
)
PRINTERS = [*jobs.in_every_format(jobs.JOBS), "--help", "--version", "--catalogue"]
RECORD = ["record", "-o", "out/run", "--ranks", "2", "--", "sh", "-c", jobs.COPY_RANK]

MANY_KERNELS = """
import sys, torch
x = torch.ones(8, device="cuda")
for _ in range(int(sys.argv[1])):
    x.mul_(2)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return jobs.lay_out_inputs(tmp_path)


def assert_refused(outcome, reason):
    message = outcome.stderr.decode()
    assert outcome.returncode == 2, message
    assert "error: cannot " in message
    assert os.strerror(reason) in message


def test_every_command_has_a_job():
    assert jobs.commands() == {job.split()[0] for job in jobs.JOBS + jobs.WRITERS} | {"record"}


@pytest.mark.parametrize("job", PRINTERS)
def test_standard_output_that_cannot_be_written(job, folder):
    with open("/dev/full", "wb") as full:
        assert_refused(jobs.run(job, folder, stdout=full), errno.ENOSPC)

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        assert_refused(jobs.run(job, folder, stdout=closed), errno.EPIPE)
        assert jobs.run(job, folder, stdout=closed, stderr=closed).returncode == 2

    with open(folder / "report", "wb") as file:
        assert_refused(jobs.run(job, folder, ("prlimit", "--fsize=1"), stdout=file), errno.EFBIG)


@pytest.mark.parametrize("job", jobs.WRITERS)
def test_a_file_that_does_not_fit_leaves_nothing_or_the_old_one(job, folder):
    job = job.replace("OUT", "out/result")
    cramped = ("prlimit", "--fsize=100")
    assert_refused(jobs.run(job, folder, cramped), errno.EFBIG)
    assert jobs.contents(folder / "out") == {}

    assert jobs.run(job, folder).returncode in (0, 1)
    whole = jobs.contents(folder / "out")
    assert whole
    assert jobs.run(job, folder, cramped).returncode == 2
    assert jobs.contents(folder / "out") == whole


@pytest.mark.parametrize("job", [*(job.split() for job in jobs.WRITERS), RECORD], ids=" ".join)
def test_an_unwritable_folder(job, folder):
    (folder / "out").chmod(0o555)
    words = [word.replace("OUT", "out/result") for word in job]
    assert_refused(jobs.run(words, folder, AS_A_USER), errno.EACCES)
    assert not list((folder / "out").iterdir())


@pytest.mark.parametrize("job", jobs.WRITERS)
def test_a_disk_that_is_really_full(job, folder):
    mount = "mount -t tmpfs -o size=4k small out"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], cwd=folder).returncode != 0:
        warnings.warn("no tmpfs can be mounted: only a limit on file size was tried", stacklevel=1)
        pytest.skip("it needs a mount namespace")
    script = (
        f'{mount} && echo >out/filler && "$@" >/dev/null; code=$?; find out -type f; exit $code'
    )
    under = ("unshare", "-rm", "sh", "-c", script, "sh")
    outcome = jobs.run(job.replace("OUT", "out/result"), folder, under)
    assert_refused(outcome, errno.ENOSPC)
    assert outcome.stdout == b"out/filler\n"


def test_a_spec_that_is_fixed_in_place_survives(folder):
    before = jobs.contents(folder)
    job = "fix racy.yaml -o racy.yaml"
    assert_refused(jobs.run(job, folder, ("prlimit", "--fsize=100")), errno.EFBIG)
    (folder / "racy.yaml").chmod(0o444)
    assert_refused(jobs.run(job, folder, AS_A_USER), errno.EACCES)
    assert jobs.contents(folder) == before


def test_a_recording_in_an_unwritable_folder_is_kept(folder):
    assert jobs.run(RECORD, folder).returncode == 0
    before = jobs.contents(folder / "out")
    (folder / "out/run").chmod(0o555)
    assert_refused(jobs.run(RECORD, folder, AS_A_USER), errno.EACCES)
    assert jobs.contents(folder / "out") == before


def test_a_last_line_that_does_not_fit_leaves_the_old_recording(folder):
    assert jobs.run(RECORD, folder).returncode == 0
    before = jobs.contents(folder / "out")
    whole = (folder / "recording/rank-0.jsonl").read_bytes()
    body = whole.removesuffix(b'["exit",0]\n')
    cramped = ("prlimit", f"--fsize={len(body) + 4}")
    assert_refused(jobs.run(["record", "-j", "1", *RECORD[1:]], folder, cramped), errno.EFBIG)
    assert jobs.contents(folder / "out") == before


def test_a_gate_without_room_for_its_temporary_folder(folder):
    jobs.commit(folder)
    environment = {**os.environ, "TMPDIR": str(folder / "out")}
    job = "gate --base HEAD recording"
    assert_refused(jobs.run(job, folder, ("prlimit", "--fsize=100"), env=environment), errno.EFBIG)
    assert not list((folder / "out").iterdir())
    (folder / "out").chmod(0o555)
    assert_refused(jobs.run(job, folder, AS_A_USER, env=environment), errno.EACCES)


@pytest.mark.parametrize("kernels", [100, 2000], ids=["at exit", "midway"])
def test_a_recording_that_fills_the_disk_has_whole_lines_and_is_not_safe(kernels, folder):
    (folder / "train.py").write_text(MANY_KERNELS)
    job = ["record", "-o", "out", "--", sys.executable, "-B", "train.py", str(kernels)]
    outcome = jobs.run(job, folder, ("prlimit", "--fsize=1000"))
    assert_refused(outcome, errno.EFBIG)
    assert b"out/rank-0.jsonl: error: cannot write it" in outcome.stderr
    assert [path.name for path in (folder / "out").iterdir()] == ["rank-0.jsonl"]
    assert support.records(folder / "out")[-1][0] == "exit"  # and each line parses
    assert support.check(folder / "out").verdict == "incomplete"


@pytest.mark.parametrize("room", [10, 1000])
def test_the_recorder_raises_a_failure_that_the_script_swallowed(room, tmp_path):
    import torch

    def body():
        x = torch.ones(8, device="cuda")
        for _ in range(2000):
            try:
                x.mul_(2)
            except OSError:
                continue

    stream_type = torch.cuda.Stream
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.raises(OSError, match=r"rank-0\.jsonl"), streamproof.record(tmp_path):
            body()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert torch.cuda.Stream is stream_type
    if room == 10:  # not even for the header
        assert not list(tmp_path.iterdir())
    else:
        assert support.records(tmp_path) == []
        assert support.check(tmp_path).verdict == "incomplete"
