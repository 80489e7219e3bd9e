import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")
dist.barrier()
if rank == 0:
    time.sleep(0.5)
    Path("f.txt").write_text("1")
dist.barrier()
Path("f.txt").read_text()
