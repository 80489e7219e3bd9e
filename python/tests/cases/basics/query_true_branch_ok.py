import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
d = torch.ones(8, device="cuda")
h = torch.empty(8, pin_memory=True)
e = torch.cuda.Event()
side.wait_stream(main)
with torch.cuda.stream(side):
    h.copy_(d, non_blocking=True)
e.record(side)
if e.query():
    h.sum()
torch.cuda.synchronize()
