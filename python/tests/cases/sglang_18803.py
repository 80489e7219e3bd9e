"""sgl-project/sglang issue 18744, PR 18803. Stand-alone.

The scheduler hands a finished request's row of a shared table to a new request while the
forward that is in flight on another stream still reads that row. --fixed delays the row's
release by a step, so the two streams touch different rows. Rows are picked by index tensors, as
in the server; --slices picks them by views.
"""

import sys

import torch

fixed, slices = "--fixed" in sys.argv, "--slices" in sys.argv
forward_stream = torch.cuda.Stream()
table = torch.zeros(4, 16, device="cuda")
rows = [torch.tensor([row], device="cuda") for row in range(4)]
fresh = torch.ones(1, 16, device="cuda")
free, late, done, kept = [3, 2, 1, 0], [], [], []
for step in range(5):
    row = free.pop()
    table[slice(row, row + 1) if slices else rows[row]] = fresh
    forward_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(forward_stream):
        kept.append(table[slice(row, row + 1) if slices else rows[row]].sum())
        done.append(forward_stream.record_event())
    if step:
        done[step - 1].synchronize()
    free += late
    late = [row] if fixed else []
    if not fixed:
        free.append(row)
torch.cuda.synchronize()
