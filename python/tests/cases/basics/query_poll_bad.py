import time

import torch

d = torch.ones(8, device="cuda")
h = torch.empty(8, pin_memory=True)
e = torch.cuda.Event()
e.record()
h.copy_(d, non_blocking=True)
while not e.query():
    time.sleep(0.001)
h.sum()
