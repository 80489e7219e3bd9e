import torch

dev = torch.accelerator.current_accelerator()
s = torch.Stream(dev)
x = torch.ones(4, device=dev)
s.wait_stream(torch.accelerator.current_stream())
with s:
    x.mul_(2)
    e = torch.Event()
    e.record()
torch.accelerator.current_stream().wait_event(e)
y = x.sum()
