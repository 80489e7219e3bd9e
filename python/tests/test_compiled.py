"""`torch.compile` and Triton kernels on the virtual GPU. Scripts are slow, so they are few."""

from pathlib import Path

import pytest

import support

WRITE_BACK = Path(__file__).with_name("cases") / "compiled_write_back.py"


@pytest.mark.parametrize(
    ("recorder", "arguments", "verdict"),
    [("triton", [], "unsafe"), ("triton", ["--eager"], "safe"), ("virtual-gpu", [], "incomplete")],
)
def test_inductor_writes_an_input_back_after_the_join(
    forking, tmp_path, recorder, arguments, verdict
):
    assert forking(recorder)(tmp_path, 1, WRITE_BACK, *arguments).returncode == 0
    report = support.check(tmp_path / "run")
    assert report.verdict == verdict
    assert report.kinds == ({"read-after-write"} if verdict == "unsafe" else set())
    assert ("pip install triton" in report.caveats) == (verdict == "incomplete")


def test_compiled_code_gives_the_values_of_eager_code(run_script):
    script = """
        from torch.nn import functional as F
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention

        def same(got, wanted): assert torch.allclose(got.float(), wanted.float(), 1e-2, 1e-2)

        def mixed(x):
            narrow = (x.bfloat16() * 2).sum(-1)
            return F.gelu(x).softmax(-1).cumsum(-1).sum(-1) + x.argmax(-1), narrow
        x, graphed = torch.randn(8, 33, device="cuda"), torch.compile(mixed, mode="reduce-overhead")
        for step in range(4):
            x.copy_(torch.randint(-4, 4, (8, 33)))
            for got, wanted in zip(graphed(x), mixed(x)): same(got, wanted)

        q, k, v = (torch.randn(1, 1, 128, 16, device="cuda") for _ in range(3))
        mask = create_block_mask(lambda b, h, i, j: i >= j, None, None, 128, 128)
        wanted = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        same(torch.compile(flex_attention)(q, k, v, block_mask=mask), wanted)
    """
    report = run_script(script, recorder="triton")
    assert (report.verdict, "made up" in report.caveats) == ("safe", False), report


KERNELS = """
    import triton, triton.language as tl

    @triton.jit
    def double(source, target, first, count, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(target + first + at, 2 * tl.load(source + at, at < count), at < count)

    @triton.jit
    def clear(addresses):
        tl.store(tl.load(addresses).to(tl.pointer_type(tl.float32)), 0.0)

    side = torch.cuda.Stream()
"""


def test_a_kernel_touches_its_elements_or_if_large_its_tensors(run_script):
    script = """
    x, y = torch.ones(10, device="cuda"), torch.zeros(30, device="cuda")
    big, result = torch.ones(1 << 24, device="cuda"), torch.zeros(1 << 24, device="cuda")
    torch.cuda.synchronize()
    double[(3,)](x, y, 10, 10, 4)
    double[lambda given: (1 << 14,)](big, result, 0, 1 << 24, BLOCK=1024)
    with side:
        kept = [x.sum(), y[:10].sum(), y[20:].sum(), big.sum()]
        kept.append(y[19].clone())
        kept.append(result.max())
    torch.cuda.synchronize()
    assert y.tolist() == [0] * 10 + [2] * 10 + [0] * 10
    """
    report = run_script(KERNELS + script, recorder="triton")
    assert [[op["name"] for op in found["ops"]] for found in report.errors] == [
        ["double", "clone"],
        ["double", "max"],
    ]


def test_a_kernel_whose_accesses_cannot_be_told_is_named(run_script):
    script = """
    x = torch.ones(4, device="cuda")
    clear[(1,)](torch.tensor([x.data_ptr()], device="cuda"))
    """
    report = run_script(KERNELS + script, recorder="triton")
    assert report.verdict == "incomplete"
    assert "the Triton kernel clear" in report.caveats


def races(report):
    return sorted(found["ops"][-1]["name"] for found in report.errors)


def test_a_pointer_is_followed_through_loops_branches_and_calls(run_script):
    script = """
    @triton.jit
    def put(to, value): tl.atomic_add(to, value)

    @triton.jit
    def second(first, other): return other, first

    @triton.jit
    def visit(source, start, in_for, in_while, in_if, returned, unused, count):
        to, value = start, tl.load(source)
        if tl.program_id(0) != 500: return
        for _ in range(count):
            put(to, value)
            to = in_for
        to = start
        while count > 0:
            tl.store(to, value)
            to = in_while
            count -= 1
        if value > 0: to = in_if
        else: to, _other = second(start, returned)
        tl.store(to, value)

    tensors = [torch.ones(1 << 20, device="cuda") for _ in range(7)]
    torch.cuda.synchronize()
    visit[(1000,)](*tensors, 2)
    with side:
        tensors[0].clone(), tensors[6].clone()
        tensors[2].sum()
        tensors[3].max()
        tensors[4].min()
        tensors[5].mean()
    torch.cuda.synchronize()
    """
    report = run_script(KERNELS + script, recorder="triton")
    assert races(report) == ["max", "mean", "min", "sum"]


def test_addresses_in_large_tensors_are_exact_or_widened(run_script):
    script = """
    @triton.jit
    def store_rows(source, cache, slots):
        row, at = tl.program_id(0), tl.arange(0, 128)
        tl.store(cache + tl.load(slots + row) * 128 + at, tl.load(source + row * 128 + at))

    N = 1 << 20
    x, cache, other, fits, overrun = (torch.randn(2 * N, device="cuda") for _ in range(5))
    real, guessed = torch.tensor([3, 9000], device="cuda"), x[:2].long()
    torch.cuda.synchronize()
    store_rows[(2,)](x, cache, real)
    store_rows[(2,)](x, other, guessed)
    double[(1024,)](x, fits[:N], 0, N, 1024)
    double[(1028,)](x, overrun[:N], 0, N + 4096, 1024)
    with side:
        cache[4 * 128 : 9000 * 128].clone(), fits[N:].clone(), overrun[N + 4096 :].clone()
        cache[9000 * 128 :].sum()
        other[N:].max()
        overrun[N : N + 4].min()
    torch.cuda.synchronize()
    """
    report = run_script(KERNELS + script, recorder="triton")
    assert races(report) == ["max", "min", "sum"]
    assert "the Triton kernel double is not run in full" in report.caveats
