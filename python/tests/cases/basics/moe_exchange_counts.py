import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(rank)
send = torch.tensor([[1, 3], [2, 2]][rank], device="cuda")
recv = torch.empty_like(send)
dist.all_to_all_single(recv, send)
x = torch.ones(4, device="cuda")
out = torch.empty(int(recv.sum()), device="cuda")
dist.all_to_all_single(out, x, recv.tolist(), send.tolist())
back = torch.empty_like(x)
dist.all_to_all_single(back, out, send.tolist(), recv.tolist())
