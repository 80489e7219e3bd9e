import torch

with (
    torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]),
    torch.cuda.nvtx.range("a"),
):
    torch.ones(4, device="cuda").sum()
