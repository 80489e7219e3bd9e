"""Large tensors are neither computed nor touched, and small ones keep their real values."""

import json
import re
import textwrap

import pytest
import torch

import recorders
import support

LARGE = "N = 1 << 27\n"


@pytest.fixture
def record(forking, tmp_path):
    def run(text, *flags, ranks=1, recorder="virtual-gpu"):
        start = "import sys, torch, torch.distributed as dist; from torch import nn; " + LARGE
        (tmp_path / "train.py").write_text(start + textwrap.dedent(text).lstrip("\n"))
        python = forking(recorder).python
        words = (*flags, "--ranks", ranks, "--", *python, tmp_path / "train.py")
        return recorders.record(recorder, tmp_path, *words)

    return run


@pytest.fixture
def judge_untouched(record, tmp_path):
    """The script must end with less memory than one of its large tensors has."""

    def run(text, *flags, **options):
        peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) << 10"
        text = f"{textwrap.dedent(text).strip()}\nassert {peak} < 4 * N\n"
        outcome = record(text, *flags, **options)
        assert outcome.returncode == 0, outcome.stderr
        return support.check(tmp_path / "run")

    return run


def lines_that_read(report):
    return sorted(set(map(int, re.findall(r"train.py:(\d+) reads a value", report.caveats))))


def steady_calls(records):
    """Each with its line. NCCL's watchdog lets go of a collective's blocks at any time."""
    places = {record[1]: record[2:4] for record in records if record[0] == "site"}
    stacks = {r[1]: [places[site] for site in r[2]] for r in records if r[0] == "stack"}
    sent = {a[1] for r in records if r[0] == "communicate" for each in r[4] for a in each[4]}
    others = ("site", "stack", "stream", "group", "caveat", "names", "statement", "end", "exit")
    return [
        [r[0], stacks[r[1]], *r[2:]]
        for r in records
        if r[0] not in others and not (r[0] == "free" and r[2] in sent)
    ]


TINY_MODEL = """
    from torch.distributed.fsdp import fully_shard
    dist.init_process_group("nccl"); torch.cuda.set_device(dist.get_rank()); torch.manual_seed(0)
    layer = lambda: nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    model = nn.Sequential(nn.Embedding(50, 32), layer(), layer(), nn.Linear(32, 50)).cuda()
    {wrap}
    optimizer, scaler = torch.optim.AdamW(model.parameters(), {kind}=True), torch.amp.GradScaler()
    for _ in range(2):
        ids = (torch.arange(32).view(2, 16) * 7 % 50).pin_memory().cuda(non_blocking=True)
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):  # it frees in any order
            loss = nn.functional.cross_entropy(model(ids).flatten(0, 1), ids.flatten())
        scaler.scale(loss).backward(); scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer); scaler.update(); optimizer.zero_grad()
        assert loss.isfinite()
"""


@pytest.mark.parametrize(
    ("wrap", "kind"),
    [
        ("model = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.02)", "foreach"),
        ("for part in (model[1], model[2], model): fully_shard(part)", "fused"),
    ],
)
def test_a_tiny_model_gives_the_same_recording_computed_and_skipped(record, tmp_path, wrap, kind):
    runs = []
    for flags in ((), ("--large-bytes", 1024)):
        outcome = record(TINY_MODEL.format(wrap=wrap, kind=kind), *flags, ranks=2)
        assert outcome.returncode == 0, outcome.stderr
        records = support.records(tmp_path / "run", 1)
        runs.append((steady_calls(records), "not computed" in json.dumps(records)))
    assert runs[0][0] == runs[1][0]
    assert (runs[0][1], runs[1][1]) == (False, True)


@pytest.mark.parametrize("recorder", ["virtual-gpu", "virtual-gpu-2.7"])
def test_small_values_stay_real_beside_large_ones(judge_untouched, recorder):
    report = judge_untouched(
        """
        big, small = torch.ones(N, device="cuda"), torch.arange(4.0, device="cuda")
        torch._foreach_mul_([big, small], 2.0)
        assert small.tolist() == [0, 2, 4, 6] and big.sum().item() == 2 * N
        big[:2] = 5
        assert big[:3].tolist() == [5, 5, 2] and big.clone()[:0].numel() == 0
        assert big.cpu()[1:3].tolist() == [5, 2]
        big.zero_()
        assert big[0].item() == 0 and not big.any()
        assert big[torch.tensor([3, 9], device="cuda")].tolist() == [0, 0]
        import pickle
        for ones in (big[:5000].add(1).cpu(), big[:1 << 20].add(1), big.cpu()[:5000] + 1):
            assert pickle.loads(pickle.dumps(ones))[-1] == 1
        ids = torch.arange(1 << 20, device="cuda")
        assert len(ids[ids % 4 == 0]) == 1 << 18
        assert big.view(4, -1)[small > 1].shape == (3, N // 4)
        data = torch.rand(1 << 20)
        assert 0 < len(data[data > 0.5]) < 1 << 20
        found = torch.zeros(1, device="cuda")
        big.fill_(torch.inf)
        torch._amp_foreach_non_finite_check_and_unscale_([small, big], found, found + 1)
        assert found.item() == 1
        """,
        recorder=recorder,
    )
    assert (report.verdict, report.caveats) == ("safe", "[]")


def test_a_value_that_is_not_named_as_made_up_is_the_real_one(record):
    """Seeded random operators on the GPU, and on the host with no recorder."""
    script = """
        import random
        from streamproof import current
        named = []
        current.session().log.caveat = lambda *args, **kwargs: named.append(args)
        steps = [
            "x.fill_(n)", "x.zero_()", "x[n:n + 3] = n", "x[n * 100:].add_(1)", "x.copy_(y)",
            "x.view(64, -1)[:, n] = 2", "x[::2].mul_(2)", "x.add_(y)", "x[:2048] = y[2048:]",
            "x[:] = torch.where(y > 1, x, 3)", "x[n] = y.sum()", "x[:] = y.cpu()",
            "x[:] = torch.cat([x[:2048], y[:2048]])", "x[n] = y[n * 50:].max()", "x[:] = y.flip(0)",
            "x.view(torch.int32)[n:].zero_()", "x[:4] = y.view(torch.uint8)[:4]",
            "torch._foreach_add_([x[:8], x[8:]], 1)", "torch.add(y, 1, out=x)",
            "x[:] = y.half()", "x[:] = y.cumsum(0)",
        ]
        real = 0
        for seed in range(150):
            choose = random.Random(seed)
            gpu = [torch.full((4096,), 1.0, device="cuda") for _ in "xy"]
            host = [torch.ones(4096, dtype=torch.float32).numpy() for _ in "xy"]
            for step in choose.choices(steps, k=4):
                first, n = choose.randrange(2), choose.randrange(8)
                exec(step, {"torch": torch, "x": gpu[first], "y": gpu[1 - first], "n": n})
                with torch._C._DisableTorchDispatch():
                    x, y = (torch.from_numpy(host[at]) for at in (first, 1 - first))
                    exec(step, {"torch": torch, "x": x, "y": y, "n": n})
                for at in (0, 1, 5, 64 + n, 2047, 4095):
                    named.clear()
                    value = gpu[first][at].item()
                    assert named or value == host[first][at], (seed, step, at)
                    real += not named
        print(real)
    """
    outcome = record(script, "--large-bytes", 8192)
    assert outcome.returncode == 0, outcome.stderr
    assert 1800 < int(outcome.stdout) < 3600


def test_each_line_that_reads_a_made_up_value_is_named(judge_untouched):
    report = judge_untouched("""
        x, count = torch.randn(N, device="cuda"), torch.ones(1, device="cuda")
        assert not (x.isnan() | x.isinf()).float().max() and x.isfinite().all()
        count.item()
        print(x.norm(), x)
        offloaded = x.cpu()
        offloaded.mul_(2)
        offloaded[5].item()
        offloaded[5:7].tolist()
        offloaded.numpy()
        x[:4] = count
        x[:4].tolist()
        assert torch.equal(x[4:], x[4:].clone())
    """)
    assert (report.verdict, lines_that_read(report)) == ("safe", [3, 5, 8, 9, 10, 13])


def test_a_model_is_built_on_the_host_and_goes_through_collectives_and_files(judge_untouched):
    report = judge_untouched(
        """
        import os, torch.distributed.checkpoint as dcp
        dist.init_process_group("cpu:gloo,cuda:nccl")
        torch.cuda.set_device(rank := dist.get_rank())
        model = nn.Linear(1 << 13, 1 << 14).half().cuda()
        bias, ones = model.bias.tolist(), torch.ones(N, device="cuda")
        dist.broadcast(model.weight.data, 0), dist.all_reduce(ones)
        assert ones[-1].item() == 2
        dist.all_gather_into_tensor(ones, torch.randn(N // 2, device="cuda"))
        dist.all_reduce(ones.to("cpu", non_blocking=False))
        torch.save(model.state_dict(), f"{rank}.pt")
        assert os.path.getsize(f"{rank}.pt") < 1 << 20
        for mmap in (False, True): model.load_state_dict(torch.load(f"{rank}.pt", mmap=mmap))
        assert model.bias.tolist() == bias
        dcp.save(model.state_dict(), checkpoint_id="dcp")
        dcp.load(model.state_dict(), checkpoint_id="dcp")
        model.weight[0, 0].item()
        """,
        ranks=2,
    )
    assert (report.kinds, lines_that_read(report)) == (set(), [17])


def test_a_real_checkpoint_is_read_only_in_part(judge_untouched, tmp_path):
    torch.save([torch.full((1 << 23,), 3.0) for _ in range(6)], tmp_path / "weights.pt")
    report = judge_untouched("""
        weights = torch.load("weights.pt")
        assert weights[3][0] == 3
        assert weights[4][0] != 3
    """)
    assert lines_that_read(report) == [4]


def test_layers_with_no_meta_kernel_or_with_sparse_gradients(judge_untouched):
    script = """
        dist.init_process_group("nccl"); torch.cuda.set_device(dist.get_rank())
        x = torch.randn(64, 32, N >> 11, device="cuda", requires_grad=True)
        nn.SyncBatchNorm(32).cuda()(x).sum().backward()
        table = nn.Embedding(N >> 8, 256, sparse=True).cuda()
        table(torch.arange(4096, device="cuda")).sum().backward()
        torch.optim.SGD(table.parameters()).step()
        torch.optim.SparseAdam(table.parameters()).step()
        assert x.grad.shape == x.shape and table.weight.isfinite().all()
    """
    assert judge_untouched(script, ranks=2).kinds == set()


@pytest.mark.parametrize(
    ("read", "index", "verdict"),
    [
        ("ids = x[:4].long().tolist()", "torch.tensor(ids, device='cuda')", "unsafe"),
        ("ids = x[:4].long().cpu().numpy()", "torch.from_numpy(ids).cuda() + 1", "unsafe"),
        ("ids = x[:4].cpu().long().tolist()", "ids", "unsafe"),
        ("at = x.argmax().item()", "torch.tensor([at])", "unsafe"),
        ("x.sum().item(), bool(x.isnan().any())", "torch.tensor([1], device='cuda')", "safe"),
        ("x.argmax().item()", "early", "safe"),
    ],
)
def test_an_index_from_a_host_that_has_read_made_up_integers_may_name_any_row(
    judge_untouched, read, index, verdict
):
    report = judge_untouched(f"""
        x, table = torch.randn(N, device="cuda"), torch.ones(100, 8, device="cuda")
        early = torch.tensor([1, 2], device="cuda")
        {read}
        torch.cuda.synchronize()
        with torch.cuda.Stream(): table[50:].mul_(2)
        table[{index}]
        torch.cuda.synchronize()
    """)
    assert (report.verdict, lines_that_read(report)) == (verdict, [4])


def test_a_race_between_large_tensors_is_found(judge_untouched):
    report = judge_untouched("""
        host = torch.randn(N).pin_memory()
        with torch.cuda.Stream(): x = host.cuda(non_blocking=True)
        x.sum()
    """)
    assert report.kinds == {"read-after-write"}


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("x.nonzero()", "nonzero"),
        ("x[x > 0]", "index"),
        ("x[:8].unique()", "_unique2"),
        ("x[:8].long().bincount()", "bincount"),
        ("x.cpu().masked_select(x.cpu() > 0)", "masked_select"),
    ],
)
def test_a_shape_that_depends_on_skipped_data_is_refused(record, tmp_path, call, name):
    outcome = record(
        f"x = torch.randn(N, device='cuda')\ntry: {call}\nexcept RuntimeError as e: print(e)"
    )
    words = f"train.py:3 calls aten::{name}, which gives a shape that depends"
    assert words in outcome.stdout, outcome.stderr
    report = support.check(tmp_path / "run")
    assert (report.verdict, words in report.caveats) == ("incomplete", True)


def test_experts_get_equal_shares_and_the_rule_is_shown(judge_untouched):
    report = judge_untouched("""
        x = torch.randn(4096, N // 4096, device="cuda")
        scores = nn.Linear(N // 4096, 8, device="cuda")(x).softmax(-1)
        weights, experts = scores.topk(2)
        assert experts.flatten().bincount().tolist() == [1024] * 8
        assert x[torch.where(experts == 3)[0]].shape == (1024, N // 4096)
        gates = torch.zeros_like(scores).scatter(1, experts, weights)
        assert len(x[gates[:, 5] > 0]) == 1024 and len(x[scores.argmax(1) == 7]) == 512
    """)
    assert (report.verdict, lines_that_read(report)) == ("safe", [5, 6, 8])
    assert "train.py:4 chooses among made-up scores with `topk`" in report.caveats
    assert "each expert gets an equal share" in report.caveats
