# rank 0 sends 3 to rank 1, which expects 2; rank 1 sends 2, and rank 0 expects 3
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
send = [[1, 3], [2, 2]][rank]
recv = send
x = torch.ones(sum(send), device="cuda")
out = torch.empty(sum(recv), device="cuda")
dist.all_to_all_single(out, x, recv, send)
