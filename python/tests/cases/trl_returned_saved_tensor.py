"""torchtune issue 1867 again, in trl 1.20.0 under PyTorch 2.14. Needs accelerate.

OffloadActivations detects that a backward node passed a restored tensor on by its storage's use
count. PyTorch 2.14 hands back the very same tensor when it needs no gradient, so the count
stays. --fixed returns a view, which is counted.
"""

import sys

import torch
from accelerate import PartialState
from trl.models.activation_offloading import OffloadActivations


class EarlyGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(2 * x)
        return x.square().sum()

    @staticmethod
    def backward(ctx, _):
        (gradient,) = ctx.saved_tensors
        return gradient[:] if "--fixed" in sys.argv else gradient


PartialState()
weight = torch.nn.Parameter(torch.randn(32, 32, device="cuda"))
context = OffloadActivations()
for _ in range(2):
    with context:
        x = (weight * 1).sin().sin()
        skip = x.cos().sin()
        loss = EarlyGradient.apply(x)
        for _ in range(6):
            skip = skip.sin()
        loss = loss + skip.sum()
    loss.backward()
    weight.grad = None
