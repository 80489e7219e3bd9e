"""Chosen ranks of a large world, and the imports that all ranks share."""

import json
import sys
import textwrap

import pytest

import recorders
import streamproof
import support
from streamproof.script_imports import framework_imports

START = """\
import os, sys, torch, torch.distributed as dist
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])); torch.cuda.set_device(device)
"""


@pytest.fixture
def record(forking, tmp_path):
    def run(text, *flags):
        (tmp_path / "train.py").write_text(START + textwrap.dedent(text).lstrip("\n"))
        command = (*forking("virtual-gpu").python, tmp_path / "train.py")
        outcome = recorders.record("virtual-gpu", tmp_path, *flags, "--", *command)
        assert outcome.returncode == 0, outcome.stderr
        return support.check(tmp_path / "run")

    return run


@pytest.mark.parametrize("options", ["", "device_id=device"])
def test_absent_peers_give_no_hang_and_their_values_are_named(record, options, tmp_path):
    script = f"""
        dist.init_process_group("nccl", {options})
        rank, x = dist.get_rank(), torch.ones(4, device="cuda")
        dist.all_reduce(x)
        assert x[0].item() == 256
        halves = [dist.new_group(range(first, 256, 2)) for first in (0, 1)]
        dist.broadcast(x, rank % 2, halves[rank % 2])
        ranks = [None] * 256
        dist.all_gather_object(ranks, rank, dist.new_group(backend="gloo"))
        assert (ranks[3], ranks[200]) == (3, 200)
        (dist.recv if rank % 2 else dist.send)(x, rank ^ 1)
        dist.barrier()
        dist.destroy_process_group()
    """
    report = record(script, "--ranks", 256, "--only-ranks", "2-3,200")
    assert (report.verdict, report.findings) == ("safe", []), report
    assert "the recording is of ranks 2, 3, 200 of 256; the verdict says nothing" in report.caveats
    assert "train.py:6 reads a value that was made up, because only some ranks" in report.caveats

    assert (
        "calls on ranks 2, 3, 200 of 256, in every" in support.run("check", tmp_path / "run").stdout
    )
    (result,) = streamproof.check(tmp_path / "run").results
    assert (result.rank_count, result.recorded_ranks) == (256, (2, 3, 200))

    (tmp_path / "run/rank-3.jsonl").unlink()
    assert support.check(tmp_path / "run").verdict == "incomplete"


def test_a_world_that_does_not_fit_is_recorded_by_typical_ranks(record, tmp_path):
    script = """
        dist.init_process_group("nccl")
        x = torch.ones(4, device="cuda")
        dist.all_reduce(x, async_op=True)
        if dist.get_rank() == 1023: x.zero_()
    """
    report = record(script, "--ranks", 1024)
    assert "ranks 0, 1, 512, 1023 of 1024" in report.caveats
    assert (report.verdict, {error["rank"] for error in report.errors}) == ("unsafe", {1023})


def test_a_change_that_records_fewer_ranks_cannot_pass(record, tmp_path):
    record("torch.ones(4, device='cuda')", "--ranks", 16, "--only-ranks", "0,1")
    (tmp_path / "run").rename(tmp_path / "old")
    record("torch.ones(4, device='cuda')", "--ranks", 16, "--only-ranks", "0")
    outcome = support.run("gate", "old", "run", cwd=tmp_path)
    assert (outcome.returncode, "has 2 ranks and the new one 1" in outcome.stdout) == (3, True)


def test_chosen_ranks_that_wait_for_each_other_hang(record):
    script = """
        dist.init_process_group("nccl")
        groups = [dist.new_group(), dist.new_group()]
        dist.barrier(groups[dist.get_rank()])
    """
    assert record(script, "--ranks", 16, "--only-ranks", "0,1").kinds == {"deadlock"}


def test_a_wait_for_the_key_of_an_absent_rank_is_no_hang(record):
    script = """
        dist.init_process_group("nccl")
        torch.ones(4, device="cuda")
        if dist.get_rank(): dist.distributed_c10d._get_default_store().get("from rank 5")
        dist.barrier()
    """
    report = record(script, "--ranks", 16, "--only-ranks", "0,1")
    assert (report.verdict, report.findings) == ("incomplete", []), report
    assert "rank 1 ends at a store's key" in report.caveats


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--only-ranks", "0"), "needs `--ranks`"),
        (("--ranks", 4, "--only-ranks", "0,4"), "`4` in `--only-ranks` is no rank"),
        (("--ranks", 4, "--only-ranks", "2-1"), "`2-1` in `--only-ranks` is no rank"),
        (("--ranks", 4, "--only-ranks", "1", "--recorder", "cpu"), "needs the virtual GPU"),
    ],
)
def test_a_bad_choice_of_ranks_is_refused(flags, words, tmp_path):
    outcome = support.run("record", "-o", "run", *flags, "--", sys.executable, cwd=tmp_path)
    assert (outcome.returncode, words in outcome.stderr) == (2, True), outcome.stderr


def test_ranks_that_share_their_imports_are_processes_of_their_own(tmp_path):
    script = """
        import json
        dist.init_process_group("nccl")
        facts = [None] * 4
        parent = open(f"/proc/{os.getppid()}/comm").read(), os.getppid()
        own = parent, torch.initial_seed(), os.environ["RANK"], sys.argv[1:], sys.path[0]
        dist.all_gather_object(facts, own)
        if dist.get_rank() == 0: print(json.dumps(facts))
        dist.barrier()
        sys.exit(7 * (dist.get_rank() == 2))
    """
    (tmp_path / "train.py").write_text(START + textwrap.dedent(script))
    command = (sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 4)
    outcome = recorders.record("virtual-gpu", tmp_path, "--", *command, "train.py", "word")
    assert (outcome.returncode, "rank 2 failed with exit code 7" in outcome.stderr) == (2, True)
    parents, seeds, ranks, words, folders = zip(*json.loads(outcome.stdout), strict=True)
    assert parents == (["streamproof-aid\n", parents[0][1]],) * 4
    assert (len(set(seeds)), ranks) == (4, ("0", "1", "2", "3"))
    assert (words, folders) == ((["word"],) * 4, (str(tmp_path),) * 4)


def test_imports_are_shared_until_the_script_changes_what_they_would_do(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/__init__.py").write_text("from . import model")
    (tmp_path / "parts/model.py").write_text("from transformers import Trainer")
    (tmp_path / "train.py").write_text(
        "import os, torch.nn, parts\ndef main():\n    import deepspeed, lightning\n"
        "os.environ['HF_HOME'] = '.'\nimport accelerate\n"
    )
    found = framework_imports(tmp_path / "train.py", tmp_path)
    assert found == [("torch.nn", []), ("transformers", ["Trainer"]), ("deepspeed", [])]
