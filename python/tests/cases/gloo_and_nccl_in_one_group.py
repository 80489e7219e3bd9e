# the CPU all_reduce goes to Gloo and orders nothing on the GPU, so sum() races with the unwaited
# NCCL all_reduce
import torch
import torch.distributed as dist

dist.init_process_group("cpu:gloo,cuda:nccl")
torch.cuda.set_device(dist.get_rank())
grad = torch.ones(8, device="cuda")
h = dist.all_reduce(grad, async_op=True)
dist.all_reduce(torch.ones(1))
y = grad.sum()
