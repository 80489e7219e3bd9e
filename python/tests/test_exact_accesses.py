"""Indexed operators and NumPy touch exactly their own bytes, and a `safe` says what it covered."""

import sys

import numpy
import pytest
import torch

import streamproof
import support
from streamproof.gpu import indexed


def elements_of(parts):
    found = set()
    for first, (length, *repeats) in parts:
        starts = [first]
        for count, stride in zip(repeats[::2], repeats[1::2], strict=True):
            starts = [start + turn * stride for start in starts for turn in range(count)]
        found |= {byte // 8 for start in starts for byte in range(start, start + length, 8)}
    return found


@pytest.mark.parametrize("seed", range(40))
def test_the_parts_are_the_elements_that_an_operator_gives(seed):
    torch.manual_seed(seed)
    # Each element holds its own place in the storage.
    x = torch.arange(720).view(8, 9, 10).permute(torch.randperm(3).tolist())[:, :: seed % 2 + 1]
    rows, dim = torch.randint(4, (seed % 7,)), seed % 3 - 1
    calls = [
        ("index", x, [rows - 2]),
        ("index", x, [None, rows[:, None], rows]),
        ("index", x, [x[:, :, 0] % 3 == 0]),
        ("index_select", x, dim, rows),
        ("gather", x, dim, torch.randint(4, (2, 3, 2))),
        ("take", x, rows * 50 - 9),
        ("embedding", x[0], rows),
    ]
    for name, *args in calls:
        taken = getattr(torch.ops.aten, name)(*args)
        assert elements_of(indexed.parts_of_first(name, args)) == set(numpy.ravel(taken)), name


@pytest.mark.parametrize(("row", "verdict"), [(1, "safe"), (2, "unsafe")])
def test_indexed_writes_race_only_on_their_rows(run_script, row, verdict):
    script = f"""
        table, ones = torch.zeros(4000, 4, device="cuda"), torch.ones(2000, 4, device="cuda")
        even, side = torch.arange(0, 4000, 2, device="cuda"), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            table.index_add_(0, even, ones)
            table.index_fill_(0, even, 3)
            table[even] = ones
            table.scatter_(0, even[:, None], ones)
        table[{row}].sum()
    """
    assert run_script(script).verdict == verdict


@pytest.mark.parametrize(
    ("touch", "verdict"),
    [
        ("a[1] = 5; a[1, 2] += a[1].sum(); a[1].fill(0); print(a[1], a[1].tolist())", "safe"),
        ("numpy.copyto(a[1], a[1].copy()); numpy.add(a[1], 1, out=a[1])", "safe"),
        ("numpy.take(numpy.ones(9, 'f'), range(8), out=a[1]); a[1].sort()", "safe"),
        ("a[1] = 5; a[0, 3]", "unsafe"),
        ("a[:, 3] *= 2", "unsafe"),
        ("a[1] = a[0]", "unsafe"),
        ("open('/dev/zero', 'rb', 0).readinto(a[1])", "safe"),
        ("open('/dev/zero', 'rb', 0).readinto(a[0])", "unsafe"),
        ("a[[0]] = 1", "unsafe"),
        ("a[::-1].max()", "incomplete unsafe"),
        ("numpy.asarray(a)[0].sum()", "unsafe"),
    ],
)
def test_numpy_may_use_the_rest_of_a_page(run_script, touch, verdict):
    if "readinto" in touch and sys.version_info < (3, 12):
        pytest.skip("Python tells an array of a file's access only from 3.12 on")
    script = f"""
        import numpy
        pinned = torch.zeros(2, 8, pin_memory=True)
        a = pinned.numpy()
        pinned[0].copy_(torch.ones(8, device="cuda"), non_blocking=True)
        {touch}
        torch.cuda.synchronize()
    """
    assert run_script(script).verdict in verdict.split()


@pytest.mark.parametrize("wait", ["done.wait()", "pass"])
@pytest.mark.parametrize(
    ("touch", "is_seen"),
    [
        ("a.sum()", True),
        ("torch.save(pinned, io.BytesIO())", True),
        ("safetensors.torch.save({'w': pinned})", True),
        ("io.BytesIO().write(a)", sys.version_info >= (3, 12)),
        ("io.BytesIO(bytes(32)).readinto(a)", sys.version_info >= (3, 12)),
        ("ctypes.string_at(pinned.data_ptr(), 4)", False),
        ("a[[1, 2]]", False),
    ],
)
def test_another_threads_access_is_seen_or_forbids_safe(run_script, wait, touch, is_seen):
    script = f"""
        import ctypes, io, threading, time, safetensors.torch
        pinned, done, seen = torch.zeros(8, pin_memory=True), threading.Event(), []
        a = pinned.numpy()
        def read():
            while not seen: time.sleep(0.01)
            {wait}
            {touch}
        reader = threading.Thread(target=read); reader.start()
        pinned.copy_(torch.ones(8, device="cuda"), non_blocking=True)
        torch.cuda.synchronize(); done.set(); seen.append(1); reader.join()
    """
    proved = "safe" if sys.version_info >= (3, 12) else "incomplete"
    verdict = "incomplete" if not is_seen else "unsafe" if wait == "pass" else proved
    assert run_script(script).verdict == verdict


def test_a_safe_says_what_it_covered(run_script, tmp_path):
    script = """
        x, side = torch.ones(8, device="cuda"), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side): x.neg_()
        {}
        torch.cuda.synchronize()
    """
    run_script(script.format(""))
    assert (
        "covered: 2 streams; the waits of 1 line are needed; nothing ever overlaps"
        in support.run("check", tmp_path / "run").stdout
    )
    run_script(script.format("y = torch.ones(8, device='cuda')"))
    report = streamproof.check(tmp_path / "run")
    assert "covered: 2 streams; the waits of 1 line are needed\n" in report.text
    assert [wait.line for wait in report.results[0].coverage.needed_waits] == [3]
