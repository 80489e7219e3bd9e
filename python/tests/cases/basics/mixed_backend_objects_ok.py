import torch
import torch.distributed as dist

dist.init_process_group("cpu:gloo,cuda:nccl")
torch.cuda.set_device(dist.get_rank())
grad = torch.ones(8, device="cuda")
h = dist.all_reduce(grad, async_op=True)
dist.broadcast(torch.zeros(1), 0)
h.wait()
y = grad.sum()
