"""As in PyTorch's issue 197416, Inductor writes an input back after the script's own join."""

import sys

import torch


def bump(counts, other):
    side = torch.Stream(device="cuda")
    with side:
        counts.add_(1)
    torch.cuda.current_stream().wait_stream(side)
    return other * 2


step = bump if "--eager" in sys.argv else torch.compile(bump)
counts, other = torch.zeros(64, device="cuda"), torch.ones(4, device="cuda")
torch.cuda.synchronize()
step(counts, other)
seen = counts.clone()
