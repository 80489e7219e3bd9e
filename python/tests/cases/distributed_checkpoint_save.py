# stock torch.distributed.checkpoint.save
import tempfile

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)


dist.barrier()
with tempfile.TemporaryDirectory(dir=".") as d:
    dcp.save({"w": torch.ones(4, device="cuda")}, checkpoint_id=d)
