"""`streamproof record`, run as a user runs it."""

import os
import sys

import support

SCRIPT = """
import os, signal, sys
import helper, torch
import torch.distributed as dist
import torch.multiprocessing as mp

def train(rank, fate):
    dist.init_process_group("nccl", "tcp://127.0.0.1:29500", rank=rank, world_size=2)
    settings = [{"size": 8} if rank == 0 else None]
    dist.broadcast_object_list(settings)
    for batch in torch.utils.data.DataLoader(torch.ones(4, settings[0]["size"]), num_workers=1):
        dist.all_reduce(batch.to(rank))
    print("trained", rank, helper.WORD, sys.greeting)
    if fate == "fail" and rank == 0:
        raise KeyError("no such layer")
    if fate == "fail":
        os.kill(os.getpid(), signal.SIGKILL)

if __name__ == "__main__":
    mp.spawn(train, args=(sys.argv[-1],), nprocs=2)
"""


def record(folder, *arguments):
    (folder / "lib").mkdir(exist_ok=True)
    (folder / "lib/helper.py").write_text("WORD = 'kept'\n")
    (folder / "lib/sitecustomize.py").write_text("import sys\nsys.greeting = 'hello'\n")
    (folder / "train.py").write_text(SCRIPT)
    command = ("record", "-o", "my run", "--ranks", 2, "-j", 2, "--", sys.executable, "train.py")
    return support.run(*command, *arguments, cwd=folder, env={**os.environ, "PYTHONPATH": "lib"})


def test_an_unchanged_script_is_recorded_and_a_failed_one_replaces_it(tmp_path):
    run = tmp_path / "my run"
    outcome = record(tmp_path, "--ranks", "fine")
    assert outcome.returncode == 0, outcome.stderr
    assert sorted(outcome.stdout.splitlines()) == ["trained 0 kept hello", "trained 1 kept hello"]
    assert sorted(path.name for path in run.iterdir()) == ["rank-0.jsonl", "rank-1.jsonl"]
    assert support.check(run).verdict == "safe"

    outcome = record(tmp_path, "fail")
    assert outcome.returncode == 2
    for words in ("KeyError: 'no such layer'", "rank 0 failed", "rank 1 died of signal 9"):
        assert words in outcome.stderr
    report = support.check(run)
    assert (report.verdict, "cut off" in report.caveats) == ("incomplete", True)


def test_a_script_without_torch_is_an_error(tmp_path):
    outcome = support.run("record", "-o", tmp_path, "--", sys.executable, "-c", "pass")
    assert (outcome.returncode, "never imported torch" in outcome.stderr) == (2, True)
    assert support.check(tmp_path).verdict == "incomplete"


def test_bad_usage_leaves_the_old_recording(tmp_path):
    old = '{"format":"streamproof-recording","version":1,"rank":0,"ranks":1}\n'
    (tmp_path / "rank-0.jsonl").write_text(old)
    for arguments, words in (
        (("--", "no-such-python", "train.py"), "no such program"),
        (("--torch-version", "2.7", "--recorder", "virtual-gpu", "--", "true"), "cannot model"),
        (("--torch-version", "new", "--", sys.executable), "no PyTorch version"),
        (("--ranks", 0, "--", sys.executable), "--ranks"),
    ):
        outcome = support.run("record", "-o", tmp_path, *arguments)
        assert (outcome.returncode, words in outcome.stderr) == (2, True)
    assert (tmp_path / "rank-0.jsonl").read_text() == old


def test_the_same_code_gives_the_same_bytes(recorded):
    from models import fsdp2

    first, second = (recorded(lambda: fsdp2.main(["default"]), ranks=2) for _ in range(2))
    assert (first / "rank-1.jsonl").read_bytes() == (second / "rank-1.jsonl").read_bytes()
