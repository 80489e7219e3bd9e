import os
import threading
import time

import torch

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(rank)
h = torch.ones(8, device="cuda").to("cpu", non_blocking=True)
t = threading.Thread(target=torch.cuda.synchronize)
t.start()
time.sleep(0.2)
h.sum()
t.join()
