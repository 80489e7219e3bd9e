import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
send = [[1, 3], [2, 2]][rank]
recv = [[1, 2], [3, 2]][rank]
x = torch.ones(sum(send), device="cuda")
out = torch.empty(sum(recv), device="cuda")
h = dist.all_to_all_single(out, x, recv, send, async_op=True)
y = out.sum()
