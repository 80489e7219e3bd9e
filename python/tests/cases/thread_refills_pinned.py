# the thread refills the pinned buffer while the last H2D copy may still read it
from concurrent.futures import ThreadPoolExecutor

import torch

d = torch.ones(8, device="cuda")
h = torch.empty(8, pin_memory=True)
with ThreadPoolExecutor(1) as pool:
    for i in range(2):
        pool.submit(h.fill_, i).result()
        d.copy_(h, non_blocking=True)
